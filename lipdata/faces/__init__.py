"""Finding faces and following their 68 landmarks.

tracker = Tracker(load_landmarker("dlib"))
for track in tracker.tracks(video, range(video.length)):
    track.shapes(frames)
"""
