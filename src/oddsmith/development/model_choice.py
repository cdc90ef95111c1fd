"""Whether the booster ranks so much better than the card that it should be served."""

from oddsmith.metrics.auc import DelongResult

LEAST_GINI_GAIN = 0.02
_SIGNIFICANCE = 0.05


def booster_wins(card_against_booster: DelongResult) -> tuple[bool, str]:
    """The verdict and its reason. The card is easier to check and deploy, so it wins a draw."""
    test = card_against_booster
    gain = 2 * (test.auc_b - test.auc_a)
    wins = gain >= LEAST_GINI_GAIN and test.p_value < _SIGNIFICANCE
    why = (
        f"on development loans that neither was fitted on, the booster"
        f" {'gains' if gain >= 0 else 'loses'} {abs(gain) * 100:.1f} Gini points"
        f" (DeLong p = {test.p_value:.2g})"
    )
    if not wins:
        why += f", and it needs a significant gain of {LEAST_GINI_GAIN * 100:.0f}"
    return wins, why
