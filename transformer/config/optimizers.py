"""Each optimizer's name, with the rate and the decay that it gets unless the user says."""

LEARNING_RATES = {
    "muon": 0.005,
    "adam": 0.003,
    "adamw": 0.003,
    "relative_adam": 0.04,
    "sgd": 0.1,
    "adadelta": 1.0,
    "adagrad": 0.05,
    "rmsprop": 0.001,
}
WEIGHT_DECAYS = {"muon": 0.1, "adamw": 0.01}


def learning_rate(optimizer: str, d_model: int | None, fine_tuning: bool) -> float:
    """Return an optimizer's default rate.

    Wider models need smaller steps, and a trained model gentler ones.
    """
    narrowness = min((128 / (d_model or 128)) ** 0.5, 1)
    return round(LEARNING_RATES[optimizer] * narrowness * (0.2 if fine_tuning else 1), 6)
