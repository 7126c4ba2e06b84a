"""Controls a real JupyterLab in Chromium, over the loopback interface."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LIVE_OUTPUT = ".jp-Cell-outputArea > .jp-OutputArea-child:not(:has(.tfx-static-preview, [data-mime-type$=stderr]))"
LOAD = "import tfexplore as tx\n%load_ext tfexplore\n"
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


expect.set_options(timeout=30_000)


class Lab:
    """A JupyterLab page. The page and its kernel are reused, since they take longer to start than most tests run."""

    def __init__(self, browser, url, token, folder):
        self.browser, self.url, self.token, self.folder = browser, url, token, folder
        self.page = self.path = None
        self.in_notebook_7 = False  # The same server also serves Jupyter Notebook.
        self.errors = []
        self.requests = []

    def open(self, *cells, dark=False, height=1000):
        """Show a notebook with only these cells, and with a kernel that is ready and has no variables."""
        page = self.page = self.page or self._page_with_a_notebook()
        page.set_viewport_size({"width": 1400, "height": height})
        page.emulate_media(color_scheme="dark" if dark else "light")
        page.evaluate(
            """async (sources) => {
                const panel = jupyterapp.shell.currentWidget, notebook = panel.model.sharedModel;
                notebook.insertCells(0, sources.map((source) => ({ cell_type: "code", source })));
                notebook.deleteCellRange(sources.length, notebook.cells.length);
                panel.content.activeCellIndex = 0;
                await panel.sessionContext.session.kernel.requestExecute({ code: "%reset -f", silent: true }).done;
            }""",
            list(cells),
        )
        return page

    def _page_with_a_notebook(self):
        name = f"explore-{secrets.token_hex(2)}.ipynb"
        notebook = nbformat.v4.new_notebook()
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)
        page = self.browser.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))
        self.path = self.folder / name
        route = "notebooks" if self.in_notebook_7 else f"lab/workspaces/{name[:-6]}/tree"
        page.goto(f"{self.url}/{route}/{name}?token={self.token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.evaluate("jupyterapp.shell.collapseLeft()")
        return page

    def run(self, index):
        """Run a cell and return its last output, ignoring warnings and static previews."""
        self.page.evaluate(
            """async (index) => {
                const panel = jupyterapp.shell.currentWidget;
                panel.content.activeCellIndex = index;
                await jupyterapp.commands.execute("notebook:run-cell");
            }""",
            index,
        )
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(LIVE_OUTPUT).last

    def command(self, name):
        self.page.evaluate("name => jupyterapp.commands.execute(name)", name)

    def on_kernel(self, method):
        self.page.evaluate(f"jupyterapp.shell.currentWidget.sessionContext.{method}()")

    def settle(self):
        """Wait until no viewer is waiting for the kernel."""
        self.page.wait_for_function("!document.querySelector('[data-busy]')")

    def close(self):
        """Close the page, so that the next notebook gets a new page and a new kernel."""
        if self.page:
            self.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
            self.page.close()
        self.page = None


@contextmanager
def running_lab(folder: Path, *chromium_flags):
    for name, values in SETTINGS.items():
        file = folder / ".settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    places = {
        "JUPYTERLAB_SETTINGS_DIR": ".settings",
        "JUPYTERLAB_WORKSPACES_DIR": ".spaces",
        "JUPYTER_RUNTIME_DIR": ".run",
    }
    environment = os.environ | {name: str(folder / place) for name, place in places.items()}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"]
    options += ["--port=0"]  # Otherwise two servers that start together both take the default port.
    options += ["--LabApp.extension_manager=readonly", "--LabApp.news_url=None"]
    options += ["--JupyterNotebookApp.expose_app_in_browser=True"]
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=environment, stderr=log
        )
    try:
        info = _server_info(folder / ".run" / f"jpserver-{server.pid}.json")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, *chromium_flags])
            yield Lab(browser, info["url"].rstrip("/"), info["token"], folder)
    finally:
        server.terminate()
        server.wait(30)


def _server_info(file):
    for _ in range(600):
        if file.exists() and file.stat().st_size:
            time.sleep(0.5)
            return json.loads(file.read_text())
        time.sleep(0.1)
    raise TimeoutError("JupyterLab did not start; see server.log")
