// Calls the page's own server. It needs phrases.js.

class ApiError extends Error {
  constructor(phrase, values) {
    super(say(phrase, values));
    this.phrase = phrase;
    this.values = values;
  }
}

// GET without a body, POST with one. An error's message is in the user's language.
async function api(path, body) {
  const request = body === undefined ? {} : { method: "POST", body };
  if (body !== undefined && !(body instanceof Blob)) {
    request.body = JSON.stringify(body);
    request.headers = { "Content-Type": "application/json" };
  }
  let response, answer;
  try {
    response = await fetch(path, request);
    if (response.status !== 413) answer = await response.json();
  } catch {
    throw new ApiError("error.no_server");
  }
  if (response.status === 413) throw new ApiError("error.too_large");
  if (!response.ok) throw new ApiError(answer.phrase, answer.values);
  return answer;
}
