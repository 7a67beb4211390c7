"""Analyse after each change, one run at a time, and publish only what is still true."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from dslint.report.display import visible
from dslint.server.buffers import Buffer, Drafts, path_of, snapshot
from dslint.server.documents import encoding_name
from dslint.server.projects import Projects, Scope
from dslint.server.view import View

T = TypeVar("T")


class Session:
    def __init__(self, server: LanguageServer) -> None:
        self.options: Mapping[str, object] = {}
        self._server = server
        # One thread does all the work, because the engine's memory cannot be shared.
        self._worker = ThreadPoolExecutor(1)
        self._drafts = Drafts()
        self._projects = Projects()
        self._revision = 0
        self._is_stale = False
        self._task: asyncio.Task[None] | None = None
        self._view = View((), {}, {}, "utf-16")
        self._published: dict[str, types.PublishDiagnosticsParams] = {}
        self._errors: list[str] = []

    def refresh(self, *, rescan: bool = False) -> None:
        """Check again soon. With `rescan`, list the files and read the settings again too."""
        self._revision += rescan
        self._is_stale = True
        if self._task is None or self._task.done():
            self._task = asyncio.ensure_future(self._catch_up())

    async def ask(self, question: Callable[[View], T]) -> T:
        """Answer from the findings for the newest text."""
        while self._task and not self._task.done():
            await asyncio.shield(self._task)  # A cancelled request must not cancel the analysis.
        return await asyncio.wrap_future(self._worker.submit(question, self._view))

    async def _catch_up(self) -> None:
        while self._is_stale:
            self._is_stale = False
            workspace = self._server.workspace
            uris = [folder.uri for folder in workspace.folders.values()] or [workspace.root_uri or ""]
            folders = tuple(path for path in map(path_of, uris) if path and os.path.isdir(path))
            scope = Scope(folders, self.options, self._revision)
            work = partial(
                self._check, snapshot(workspace), scope, encoding_name(workspace.position_encoding)
            )
            view, errors = await asyncio.wrap_future(self._worker.submit(work))
            if not self._is_stale:
                self._publish(view, errors)

    def _check(self, files: dict[str, list[Buffer]], scope: Scope, encoding: str) -> tuple[View, list[str]]:
        try:
            documents = self._drafts.documents(files)
            findings, checked, errors = self._projects.check(documents, scope)
            return View(findings, files, documents, encoding, checked), errors
        except Exception as error:
            logging.getLogger(__name__).debug("the check failed", exc_info=True)
            self._projects = Projects()
            return View((), {}, {}, encoding), [f"internal error: {type(error).__name__}: {error}"]

    def _publish(self, view: View, errors: list[str]) -> None:
        self._view = view
        reports = view.reports()
        for uri, earlier in self._published.items():
            if uri not in reports and earlier.diagnostics:
                self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        for uri, report in reports.items():
            if report != self._published.get(uri):
                self._server.text_document_publish_diagnostics(report)
        self._published = reports
        for error in dict.fromkeys(errors):
            if error not in self._errors:
                text = visible(error).replace("](", "] (")  # some editors make links in a message
                message = types.ShowMessageParams(types.MessageType.Error, f"dslint: {text}")
                self._server.window_show_message(message)
        self._errors = errors
