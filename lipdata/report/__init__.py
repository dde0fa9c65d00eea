"""The dataset's HTML report, and the page shell and playing clips that other pages share."""
