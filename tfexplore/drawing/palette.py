"""The colour of each category of op, shared by all drawings and charts."""

from tfexplore.graph.op_types import Category, op_category

# The colours come from the colour-blind-safe schemes of Paul Tol and of Okabe and Ito. Minor categories are grey.
CATEGORY_COLOURS: dict[str, str] = {
    Category.CONVOLUTION: "#0072B2",
    Category.MATRIX_PRODUCT: "#D55E00",
    Category.NORMALISATION: "#44AA99",
    Category.ACTIVATION: "#117733",
    Category.POOLING: "#88CCEE",
    Category.ARITHMETIC: "#E69F00",
    Category.IMAGE: "#CC6677",
    Category.RANDOM: "#AA4499",
    Category.INPUT: "#999933",
    Category.VARIABLE: "#882255",
    Category.SHAPE: "#DDCC77",
    Category.CONTROL_FLOW: "#777777",
    Category.CONSTANT: "#BBBBBB",
    Category.OTHER: "#999999",
}


def op_colour(op: str) -> str:
    return CATEGORY_COLOURS[op_category(op)]


DISTINCT_COLOURS = ("#009E73", "#CC79A7", "#0072B2", "#D55E00", "#E69F00", "#56B4E9", "#999933", "#882255", "#777777")
