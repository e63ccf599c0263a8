"""From ids to hypotheses: in TensorFlow, or in CTranslate2 after a conversion."""
