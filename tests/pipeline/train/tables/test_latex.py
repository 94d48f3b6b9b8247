from tests.pipeline.train.streams import fill, subjects


def test_names_stay_text_and_every_line_has_all_columns(project):
    streams, labels = subjects()
    labels = [line.replace("s0", r"\input{x}&50%") for line in labels]
    result = fill(
        project, {"a_b": streams["good"], "c": streams["poor"]}, labels, fusion="mean", folds="groups"
    ).train()
    printed = project.command("train", "--latex").stdout
    main, folds = printed.strip().split("\n\n")
    lines = [line.removesuffix(r" \\").split(" & ") for line in main.splitlines() if line.endswith(r"\\")]
    assert [line[0] for line in lines] == ["method", r"a\_b alone", "c alone", "mean", "baseline"]
    assert {len(line) for line in lines} == {8}
    assert r"\begin{tabular}{lrrrrrrr}" in main
    assert lines[3][1] == f"{result['it']['accuracy']:.1f}"
    assert r"\textbackslash{}input\{x\}\&50\%" in folds
