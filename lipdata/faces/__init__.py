"""Finding faces and following their 68 landmarks.

for track in Tracker("dlib").tracks(video, range(video.length)):
    track.shapes(frames)
"""
