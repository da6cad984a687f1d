"""Find the scale on the slopes that gives a test a chosen reliability."""
