"""The points scorecard: selection, regression and scaling."""
