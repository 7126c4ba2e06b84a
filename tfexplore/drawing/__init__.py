"""Drawing of graphs: folding nodes into boxes, laying out and colouring the boxes, and writing the SVG."""
