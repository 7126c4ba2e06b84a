"""The behaviour that all viewers share, tested with the messages that the browser would send."""

import shutil

import pandas as pd
import pytest

import tfexplore as tx
from tfexplore.viewers import base
from tfexplore.viewers.charted import Card, Column, Headline, TableMenus, TableViewer


def send(viewer, action, *arguments, content=None):
    viewer.panel._handle_custom_msg({"action": action, "arguments": arguments}, [content] if content else [])


class Squares(TableViewer):
    heading = "Squares"

    def __init__(self):
        super().__init__()
        cards = [Card("Rows", "30", tooltip="<all of them>")]
        self.publish(headline=Headline(about="", cards=cards, explanation="", notes=[]))
        self.publish(view=TableMenus(charts={}, chart="", menus=[]))

    def rows(self):
        table = pd.DataFrame({"name": [f"n{n:02}" for n in range(30)], "square": [n * n for n in range(30)]})
        return table, [Column("name", "Name"), Column("square", "Square", str, tooltip="n times n")]


@pytest.fixture
def start_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tx.view()


def test_a_table_is_sorted_and_paged():
    viewer = Squares()
    send(viewer, "sort_by", "square")
    assert viewer.panel.table["rows"][0] == ["n29", "841"]
    send(viewer, "sort_by", "square")
    send(viewer, "show_page", 2)
    assert viewer.panel.table["ids"] == list(range(24, 30))


def test_a_table_is_exported_whole(monkeypatch):
    viewer, files = Squares(), []
    monkeypatch.setattr(viewer.panel, "send", lambda message, buffers=(): files.extend(buffers))
    send(viewer, "download")
    assert files[0].decode().split() == ["name,square", *(f"n{n:02},{n * n}" for n in range(30))]


def test_the_preview_has_the_tooltips():
    html = Squares().preview()
    assert 'title="n times n"' in html
    assert 'title="&lt;all of them&gt;"' in html


def test_the_browser_can_call_only_actions(start_page):
    send(start_page, "close")
    assert start_page.comm is not None


def test_an_error_is_shown_until_the_next_action(start_page):
    send(start_page, "browse", "absent")
    send(start_page, "update_preview")
    assert "absent" in start_page.panel.problem
    send(start_page, "browse", ".")
    assert start_page.panel.problem is None


def test_an_internal_error_is_shown_and_raised(start_page):
    with pytest.raises(KeyError):
        start_page._receive(None, {"action": "open_example", "arguments": ["absent"]}, [])
    assert "KeyError" in start_page.panel.problem


def test_an_upload_in_chunks_is_reassembled(start_page):
    data = tx.examples.regression.read_bytes()
    for start in range(0, len(data), 5000):
        send(start_page, "receive_chunk", start, content=data[start : start + 5000])
    send(start_page, "finish_upload", "upload", "model.pb")
    send(start_page, "open_chosen")
    assert start_page.viewer.graph == tx.load_graph(data)


def test_the_start_page_opens_the_chosen_files_and_closes_the_previous_viewer(start_page, tmp_path):
    shutil.copy(tx.examples.regression, tmp_path / "model.pb")
    for name in ("model.pb", "other.pb"):
        send(start_page, "choose", name)
    send(start_page, "remove", "other.pb")
    send(start_page, "open_chosen")
    first = start_page.viewer
    assert first.graph.inputs == ["x", "y"]
    send(start_page, "open_example", start_page.panel.examples[-1])
    assert (first.comm, first.panel.comm) == (None, None)


def test_the_static_preview_is_updated_only_after_a_change(start_page, monkeypatch):
    updates = []

    class Output:
        def update(self, data, raw):
            updates.append(data["text/html"])

    monkeypatch.setattr(base, "display", lambda *data, **options: Output())
    start_page._ipython_display_()
    send(start_page, "update_preview")
    assert updates == []
    send(start_page, "open_example", start_page.panel.examples[-1])
    send(start_page, "update_preview")
    assert [start_page.viewer.preview() in html for html in updates] == [True]
