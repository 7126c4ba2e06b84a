"""Explains the figures that the viewers of models show."""

SNR = (
    "Signal-to-noise ratio: the size of the original values relative to the error, in decibels. Higher is better, and "
    "each 20 dB means a tenth of the error. Above 80 dB is float rounding, 20 to 40 dB is normal for int8, and below "
    "20 dB is suspicious."
)
SPEEDUP = "The original's latency divided by this model's, as the median of the timing rounds. Above 1 is faster."
PERCENTILE = "Each timing round measures one speed-up. 90% of the rounds lie between the 5th and 95th percentiles."
AGREEMENT = "The share of the top classes, boxes or pixels that both models predict alike. It needs no labels."
