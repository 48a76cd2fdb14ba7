"""What lies outside the screen: the desktop, the editor and Textual's private parts."""
