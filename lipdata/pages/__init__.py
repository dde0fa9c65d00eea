"""Writing offline HTML pages, and the layout and styles that all of them share."""
