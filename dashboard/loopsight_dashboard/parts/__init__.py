"""The pieces that pages are built from. Their looks are in assets/."""
