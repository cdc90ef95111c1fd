"""What the card and the booster share: the points scale, reasons and the public methods."""
