"""The results tab, and the runs that it shows. Its pages are in `canvas_core.figures.dashboards`."""
