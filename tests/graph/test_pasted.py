import pytest

import tfexplore as tx

CLEAN = """node {
  name: "a + b - {c}"
  op: "Const"
  attr {
    key: "value"
    value {
      tensor {
        dtype: DT_INT32
        int_val: -1
      }
    }
  }
}
node {
  name: "y"
  op: "Neg"
  input: "a + b - {c}"
}
"""
LINES = CLEAN.splitlines()
IN_SOURCE = ['const char* graph = R"END(', *LINES, ')END";']
PATCH = ["--- a/x.cc", "+++ b/x.cc", "@@ -1,1 +1,20 @@", "-int old;", *(f"+{line}" for line in IN_SOURCE)]
PASTES = {
    "Markdown fence": f"My graph:\n```protobuf\n{CLEAN}```\nAny ideas?",
    "above": f"Exported on Monday\n\n{CLEAN}",
    "below": f"{CLEAN}Thanks!\n",
    "line numbers": "".join(f"{number}\n{line}\n" for number, line in enumerate(LINES, 1)),
    "code listing": "".join(f"{number:>4}: {line}\n" for number, line in enumerate(LINES, 98)),
    "raw string": "\n".join(IN_SOURCE),
    "source code": f'GRAPH = """\n{CLEAN}"""\n',
    "patch": "\n".join(PATCH),
    "without line breaks": " ".join(PATCH),
}


@pytest.mark.parametrize("note", PASTES)
def test_a_pasted_graph_equals_the_clean_one_and_has_a_note(note):
    graph = tx.load_graph(PASTES[note].encode())
    assert graph == tx.load_graph(CLEAN.encode())
    assert note in " ".join(graph.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n\n"])
def test_encodings_and_line_endings_make_no_difference(encoding, newline):
    assert tx.load_graph(CLEAN.replace("\n", newline).encode(encoding)) == tx.load_graph(CLEAN.encode())


@pytest.mark.parametrize(
    ("pasted", "clean"),
    [("caffe2_listing.txt", "caffe2.pbtxt"), ("imagenet_patch.txt", "imagenet_pipeline.pbtxt")],
)
def test_the_corpus_pastes_equal_their_clean_versions(corpus, pasted, clean):
    graph, original = tx.load_graph(corpus / "core" / pasted), tx.load_graph(corpus / "core" / clean)
    assert graph == original
    assert len(graph.notes) > len(original.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN[:-12], "truncated"),
        (CLEAN + "no", "truncated"),
        (CLEAN[40:], "middle of a block"),
        (CLEAN.replace("}\nnode", "}\n...\nnode"), "line 14"),
        (CLEAN.replace('"Neg"', "Neg"), "line 16"),
        (CLEAN.replace('  op: "Neg"\n', ""), "'y' has no op"),
    ],
)
def test_a_broken_text_graph_is_never_read_in_part(text, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.load_graph(text.encode())


def test_unknown_fields_are_skipped_with_a_note():
    graph = tx.load_graph(CLEAN.replace('op: "Neg"', 'op: "Neg"\n  future { x: 1 }').encode())
    assert graph["y"].inputs == ["a + b - {c}"]
    assert "'future' on line 17" in graph.notes[0]


def test_text_that_only_begins_like_a_patch_is_rejected():
    with pytest.raises(tx.TfExploreError, match="not a graph"):
        tx.load_graph(b"+1 for this")
