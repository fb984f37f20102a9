import pytest

from tests.support.shop import CONFIG, ROWS, RUBRIC, Shop

THEIRS = {"type": "rubric", "dimensions": [{"id": "kind", "description": "Costs ${NOTHING}.", "weight": 9}]}


@pytest.fixture
def conflicted(applied, portal):
    portal.publish_evaluator("tone", THEIRS, display_name="Tone")
    portal.publish_rows("golden", "2.0", ROWS[:2], portal.versions("dataset", "golden")[0]["tags"])
    return applied


def test_pulling_resolves_conflicts_and_the_next_edit_is_none(conflicted, portal):
    pulled = conflicted.json("pull")["pulled"]
    assert [(item["version"], item["file"]) for item in pulled] == [
        ("2.0", "evals/golden.jsonl"),
        ("2", "evals/tone.json"),
    ]
    assert conflicted.pending() == {"eval.gate": "new_version", "eval.live": "new_version"}
    conflicted.edit("evals/tone.json", '"weight": 9', '"weight": 2')
    conflicted.edit("evals/golden.jsonl", "nine", "ten")
    conflicted.apply()
    assert [len(portal.versions("evaluator", "tone")), len(portal.versions("dataset", "golden"))] == [3, 3]
    assert "there is no conflict" in conflicted.run("pull").out


def test_edits_that_were_never_applied_need_force(conflicted):
    conflicted.edit("evals/tone.json", "courteous", "civil")
    before = conflicted.read("evals/golden.jsonl")
    assert "evals/tone.json" in conflicted.run("pull", code=1).err
    assert ("civil" in conflicted.read("evals/tone.json"), conflicted.read("evals/golden.jsonl")) == (True, before)
    conflicted.run("pull", "dataset.golden")
    conflicted.edit("evals/golden.jsonl", "nine", "ten")
    conflicted.run("pull", "--force")
    assert ("civil" in conflicted.read("evals/tone.json"), "ten" in conflicted.read("evals/golden.jsonl")) == (
        False,
        True,
    )
    conflicted.run("pull", "dataset.golden", code=1)
    conflicted.run("pull", "dataset.golden", "--force")
    assert "dataset.golden" not in conflicted.pending()


def test_versions_overwritten_in_place(applied, portal):
    portal.overwrite_rows(ROWS[:1])
    portal.call("PATCH", "/evaluators/tone/versions/1", {"definition": THEIRS})
    applied.run("pull")
    applied.apply()
    assert (applied.findings("--deep"), len(portal.versions("dataset", "golden"))) == ([], 1)


def test_an_inline_rubric_keeps_the_configs_comments(shop, portal):
    config = """\
# Ours.
evaluators:
    -   name: tone  # the only one
        definition:
            dimensions:
                -   id: polite  # agreed in May
                    description: Stays courteous.
                    weight: 5
"""
    shop.write(CONFIG, config)
    shop.apply()
    portal.publish_evaluator("tone", RUBRIC | {"dimensions": [RUBRIC["dimensions"][0] | {"weight": 7}]})
    shop.run("pull")
    assert shop.read(CONFIG).startswith(config.replace("weight: 5", "weight: 7"))
    assert shop.pending() == {}


def test_an_override_that_would_hide_the_pull_changes_nothing(shop, portal):
    shop.config["evaluators"] = [{"name": "tone", "definition": {"$ref": "tone.json", "pass_threshold": 0.3}}]
    shop.save().apply()
    before = shop.read("evals/tone.json")
    portal.publish_evaluator("tone", THEIRS)
    assert "overridden" in shop.run("pull", code=1).err
    assert shop.read("evals/tone.json") == before


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("rows.csv", "\ufeffid;query\r\n1;a\r\n", '\ufeffid;query\r\n1;"-b;c"\r\n'),
        ("rows.json", '[{"id": "1", "query": "a"}]', '[{"id": "1", "query": "-b;c"}]'),
    ],
)
def test_a_file_keeps_its_format(shop, portal, name, before, after):
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": name}]})
    shop.write(f"evals/{name}", before)
    shop.apply()
    portal.publish_rows("rows", "2.0", [{"id": "1", "query": "-b;c"}])
    shop.run("pull")
    assert (shop.read(f"evals/{name}"), shop.pending()) == (after, {})


@pytest.mark.parametrize(("rows", "words"), [([{"id": 1}], "holds only text"), (b"not json", "cannot be read")])
def test_rows_that_do_not_fit_change_nothing(shop, portal, rows, words):
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.csv"}]})
    shop.write("evals/rows.csv", "id\n1\n")
    shop.apply()
    portal.publish_rows("rows", "2.0", rows)
    assert words in shop.run("pull", code=1).err
    assert shop.read("evals/rows.csv") == "id\n1\n"


def test_another_owners_version_is_taken_but_not_stamped(applied, service, portal, tmp_path):
    other = Shop(tmp_path / "other", "other-team").on(service)
    other.rubric = THEIRS
    other.save().apply("--overwrite-drift")
    assert "belongs to `other-team`" in applied.run("pull").out
    assert portal.versions("evaluator", "tone")[1]["metadata"]["azeval_owner"] == "other-team"


@pytest.mark.parametrize("order", ["new polite brief", "polite new brief", "brief", "brief new", "new polite"])
def test_comments_stay_with_their_dimensions(shop, portal, order):
    def rubric(names):
        comments = {"polite": "  # agreed in May", "brief": "  # legal", "new": ""}
        return "dimensions:\n" + "".join(f"  - name: {n}{comments[n]}\n    description: Is {n}.\n" for n in names)

    shop.write("evals/tone.yaml", rubric(["polite", "brief"]))
    shop.evaluator["source"] = "tone.yaml"
    shop.save().apply()
    theirs = [{"id": name, "description": f"Is {name}."} for name in order.split()]
    portal.publish_evaluator("tone", {"type": "rubric", "dimensions": theirs})
    shop.run("pull")
    assert shop.read("evals/tone.yaml") == rubric(order.split())


def test_a_dataset_that_shares_the_file_is_named(shop, portal):
    shop.config["datasets"].append({"name": "copy", "file": "golden.jsonl"})
    shop.save().apply()
    portal.publish_rows("golden", "2.0", ROWS[:1])
    assert "dataset.copy reads the same file" in shop.run("pull").out


def test_rows_are_not_downloaded_into_a_table(applied):
    assert "golden.jsonl" in applied.run("dataset", "download", "golden", "--output-file", "golden.csv", code=1).err
    assert not (applied.path / "golden.csv").exists()


def test_rows_are_pulled_under_the_files_own_headers(shop, portal):
    shop.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.csv"}]})
    shop.write("evals/azeval.yaml", {"datasets": {"rows": {"columns": {"query": "The Question"}}}})
    shop.write("evals/rows.csv", "sep=;\r\nid;The Question\r\n1;a\r\n")
    shop.apply()
    portal.publish_rows("rows", "2.0", [{"id": "1", "query": "a"}, {"id": "2", "query": "b"}])
    shop.run("pull")
    assert (shop.read("evals/rows.csv"), shop.pending()) == ("sep=;\r\nid;The Question\r\n1;a\r\n2;b\r\n", {})
