"""The parts of a session's screen: the panes, their layout, and the bars above and below.

A pane is a plain object, not a widget. One widget, `PaneLayout`, places and paints them all.
"""
