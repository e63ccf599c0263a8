from transformer.config import TrainOptions
from transformer.defaults import Hardware, choose, choose_vocab_size

CPU, GPU = Hardware(0, 2), Hardware(1, 2)


def test_more_data_and_an_accelerator_get_a_larger_model_vocabulary_and_batch():
    small, large = (
        choose(TrainOptions(), n, 20 * n, h) for n, h in [(5000, CPU), (5_000_000, GPU)]
    )
    assert (small.size, small.batch_tokens, large.size, large.batch_tokens) == (
        "tiny",
        2048,
        "base",
        8192,
    )
    assert (choose_vocab_size(100, 5000, CPU), choose_vocab_size(5_000_000, 10**9, GPU)) == (
        1000,
        32000,
    )


def test_dropout_grows_with_the_budget_and_given_values_stand():
    rates = [choose(TrainOptions(epochs=n), 30_000, 450_000, CPU).dropout for n in (6, 20, 60)]
    assert rates == [0.1, 0.2, 0.3]
    chosen = choose(
        TrainOptions(size="base", d_ff=99, dropout=0.0, epochs=60), 30_000, 450_000, CPU
    )
    assert (chosen.d_model, chosen.d_ff, chosen.dropout) == (512, 99, 0.0)
