"""`assert_sound`: searches for a graph whose results a rule changes."""
