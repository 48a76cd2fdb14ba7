"""The workbench and the command line. They show and ask; the engine decides."""
