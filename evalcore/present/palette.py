"""Colours from the Okabe-Ito set, which colour-blind readers can tell apart on light and dark."""

LEAK = "#D55E00"
MASKED = "#0072B2"
SKY = "#56B4E9"
AMBER = "#E69F00"
GREEN = "#009E73"
PINK = "#CC79A7"
GREY = "#8A8F98"

SERIES = [MASKED, AMBER, GREEN, PINK, SKY, LEAK, GREY, "#B8A800"]
