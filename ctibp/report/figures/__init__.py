"""The report's figures: drawings, as SVG text, and charts, which are tables with a bar in each row."""
