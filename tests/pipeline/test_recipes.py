from transformer.config.options import TrainOptions
from transformer.pipeline import recipes
from transformer.pipeline.recipes import Hardware, Workload, choose_vocab_size

CPU, GPU = Hardware(0, 2), Hardware(1, 2)


def choose(options, pairs, tokens, hardware):
    return recipes.choose(options, Workload(pairs, tokens, hardware), options.vocab_size)


def test_more_data_and_an_accelerator_get_a_larger_model_vocabulary_and_batch():
    small = choose(TrainOptions(vocab_size=8000), 5000, 100_000, CPU)
    large = choose(TrainOptions(vocab_size=8000), 5_000_000, 100_000_000, GPU)
    assert (small.size, small.batch_tokens) == ("tiny", 2048)
    assert (large.size, large.batch_tokens) == ("base", 8192)
    assert choose_vocab_size(100, 5000, lambda: CPU) == 1000
    assert choose_vocab_size(5_000_000, 10**9, lambda: GPU) == 32000


def test_few_pairs_get_a_shallow_model_and_over_many_epochs_a_strong_decay():
    def recipe(pairs=4000, **options):
        chosen = choose(TrainOptions(vocab_size=4000, **options), pairs, 70_000, CPU)
        return chosen.num_layers, chosen.weight_decay, chosen.learning_rate, chosen.batch_tokens

    assert recipe(max_minutes=6) == (2, 0.5, 0.01, 2048)
    assert recipe(epochs=8) == recipe() == (2, 0.1, 0.005, 1024)
    assert recipe(epochs=20, size="tiny", weight_decay=0.0) == (4, 0, 0.01, 2048)
    assert recipe(9000, epochs=20) == (4, 0.5, 0.005, 1024)
    assert recipe(epochs=20, init_from="run") == (4, 0.1, 0.001, 1024)


def test_the_decay_of_a_long_run_falls_as_its_corpus_grows():
    def decay(tokens, **options):
        options = TrainOptions(vocab_size=8000, **{"epochs": 20, **options})
        return choose(options, tokens // 16, tokens, CPU).weight_decay

    assert list(map(decay, (60_000, 165_000, 300_000, 450_000, 10**7))) == [0.5, 0.4, 0.2, 0.1, 0.1]
    assert (decay(165_000, epochs=8), decay(165_000, optimizer="adamw")) == (0.1, 0.01)


def multi30k_sized(**options):
    return choose(TrainOptions(vocab_size=8000, **options), 30_000, 450_000, CPU)


def test_dropout_grows_with_the_budget_in_any_unit():
    budgets = [{"epochs": n} for n in (2, 6, 20, 60)] + [{"max_steps": 400}, {"max_minutes": 60}]
    rates = [(c.dropout, c.word_dropout) for c in (multi30k_sized(**b) for b in budgets)]
    assert rates == [(0, 0), (0.1, 0), (0.2, 0), (0.2, 0.1), (0, 0), (0.2, 0.1)]


def test_given_values_stand_and_a_given_dropout_is_the_only_one():
    chosen = multi30k_sized(size="base", d_ff=99, dropout=0.0, epochs=60)
    assert (chosen.d_model, chosen.d_ff, chosen.dropout, chosen.word_dropout) == (512, 99, 0, 0)


def test_only_a_short_run_of_muon_from_nothing_gets_a_doubled_rate():
    runs = {}, {"epochs": 6}, {"batch_tokens": 256}, {"optimizer": "adam"}, {"init_from": "run"}
    rates = [multi30k_sized(**{"epochs": 2, **run}).learning_rate for run in runs]
    assert rates == [0.01, 0.005, 0.005, 0.003, 0.001]


def test_an_accelerator_gets_no_fewer_updates_from_a_small_corpus():
    for budget in {"epochs": 20}, {}:
        options = TrainOptions(vocab_size=8000, **budget)
        assert {choose(options, 30_000, 450_000, h).batch_tokens for h in (CPU, GPU)} == {2048}


def test_the_papers_recipe_has_its_rate_and_a_warm_up_that_fits_the_budget():
    long = multi30k_sized(**recipes.PAPER, recipe="paper", size="base", max_steps=100_000)
    assert (long.warmup_steps, round(long.learning_rate, 6)) == (4000, 0.000699)
    assert (long.norm, long.dropout, long.weight_decay) == ("post", 0.1, 0)
    short = choose(
        TrainOptions(**recipes.PAPER, recipe="paper", vocab_size=99, max_steps=500), 99, 999, CPU
    )
    assert (short.warmup_steps, short.num_layers) == (100, 4)


def test_a_budget_in_minutes_goes_by_the_speed_that_was_measured():
    options = TrainOptions(max_minutes=60)
    slow, fast = (
        recipes.choose(options, Workload(30_000, 450_000, CPU, speed=s), 8000) for s in (300, 9000)
    )
    assert (slow.dropout, fast.dropout) == (0, 0.2)


def test_short_strings_get_a_narrow_model_unless_they_are_few():
    def recipe(pairs, **options):
        work = Workload(pairs, 10 * pairs, CPU, "words", is_spelling=True)
        chosen = recipes.choose(TrainOptions(**{"epochs": 60, **options}), work, 100)
        return chosen.num_layers, chosen.d_model, chosen.num_heads, chosen.word_dropout

    assert [recipe(pairs) for pairs in (8000, 8001, 50_000)] == [(3, 96, 8, 0.03), (4, 64, 4, 0), (4, 128, 4, 0)]  # fmt: skip
    assert recipe(8000, epochs=50) == recipe(8000, dropout=0.3) == (3, 96, 8, 0)
    assert recipe(8000, d_model=20) == (4, 20, 4, 0.03)


def test_positions_are_rotary_unless_the_pairs_are_few_or_the_recipe_is_the_papers():
    def positions(pairs=8001, **options):
        return choose(TrainOptions(vocab_size=100, **options), pairs, 100_000, CPU).positions

    assert positions() == "rotary"
    others = positions(8000), positions(recipe="paper"), positions(d_model=20, num_heads=4)
    assert set(others) == {"interleaved"}
