"""Bind the protocol's messages to a session."""

from __future__ import annotations

import logging
import os
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol

from dslint import __version__
from dslint.index.data_files import SUFFIXES
from dslint.server import actions
from dslint.server.documents import adopt_new_documents
from dslint.server.session import Session
from dslint.settings.config import SETTINGS_FILES

_SOURCES = ("*.py", "*.ipynb", *(f"*{suffix}" for suffix in SUFFIXES))
_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")])], save=True
)


class _Protocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        """Answer a malformed request, for which pygls would leave the editor waiting."""
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            if "method" in data and isinstance(data.get("id"), int | str):
                self._send_response(data["id"], None, error.to_response_error())
            raise


class _Server(LanguageServer):
    was_shut_down = False

    def report_server_error(self, error: Exception, source: Any) -> None:
        """Log it: the user can do nothing about a bad message, so a pop-up would only annoy."""
        message = f"dslint: could not handle a message: {type(error).__name__}: {error}"
        self.window_log_message(types.LogMessageParams(types.MessageType.Warning, message))


def serve() -> int:
    """Serve one editor on standard input and output, and return the exit status."""
    logging.basicConfig(level=logging.DEBUG if os.environ.get("DSLINT_DEBUG") else logging.CRITICAL)
    server = _Server("dslint", __version__, notebook_document_sync=_NOTEBOOKS, protocol_cls=_Protocol)
    session = Session(server)
    _bind_lifecycle(server, session)
    _bind_changes(server, session)
    _bind_requests(server, session)
    server.start_io()
    return 0 if server.was_shut_down else 1


def _bind_lifecycle(server: _Server, session: Session) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        if isinstance(params.initialization_options, dict):
            session.options = params.initialization_options

    @server.feature(types.INITIALIZED)
    def initialized(params: types.InitializedParams) -> None:
        if _client_can(server, "workspace.did_change_watched_files.dynamic_registration"):
            names = (*_SOURCES, *SETTINGS_FILES, ".gitignore")
            options = {"watchers": [{"globPattern": f"**/{name}"} for name in names]}
            watch = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            server.client_register_capability(types.RegistrationParams([watch]))

    @server.feature(types.SHUTDOWN)
    def shutdown(params: None) -> None:
        server.was_shut_down = True


def _bind_changes(server: _Server, session: Session) -> None:
    def on(method: str, *, rescan: bool) -> None:
        @server.feature(method)
        def changed(params: Any) -> None:  # For `object`, pygls would pass the server too.
            adopt_new_documents(server.workspace)
            session.refresh(rescan=rescan)

    on(types.TEXT_DOCUMENT_DID_CHANGE, rescan=False)
    on(types.NOTEBOOK_DOCUMENT_DID_CHANGE, rescan=False)
    # Not every editor watches files, so these are also the moments to look at the disk again.
    for method in (
        types.TEXT_DOCUMENT_DID_OPEN,
        types.TEXT_DOCUMENT_DID_SAVE,
        types.TEXT_DOCUMENT_DID_CLOSE,
        types.NOTEBOOK_DOCUMENT_DID_OPEN,
        types.NOTEBOOK_DOCUMENT_DID_SAVE,
        types.NOTEBOOK_DOCUMENT_DID_CLOSE,
        types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
        types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
    ):
        on(method, rescan=True)

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configured(params: types.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and "dslint" in params.settings:
            options = params.settings["dslint"]
            session.options = options if isinstance(options, dict) else {}  # Lua sends an empty table as [].
        session.refresh(rescan=True)


def _bind_requests(server: _Server, session: Session) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        return await session.ask(lambda view: actions.hover(view, params.text_document.uri, params.position))

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
    async def code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
        if params.context.only and types.CodeActionKind.QuickFix not in params.context.only:
            return []
        uri, versioned = (
            params.text_document.uri,
            _client_can(server, "workspace.workspace_edit.document_changes"),
        )
        return await session.ask(lambda view: actions.code_actions(view, uri, params.range, versioned))


def _client_can(server: _Server, capability: str) -> bool:
    value: object = server.client_capabilities
    for name in capability.split("."):
        value = getattr(value, name, None)
    return bool(value)
