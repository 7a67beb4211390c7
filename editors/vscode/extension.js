// Starts `dslint server`, and starts it again when another Python environment is selected.

const fs = require("node:fs");
const path = require("node:path");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const PROGRAM = process.platform === "win32" ? "dslint.exe" : "dslint";
const documentSelector = [
  { scheme: "file", language: "python" },
  { notebook: { scheme: "file" }, language: "python" },
];

let client;
let pending = Promise.resolve();

/** The Python extension's `environments` API, if that extension is there and starts. */
async function pythonEnvironments(log) {
  try {
    return (await vscode.extensions.getExtension("ms-python.python")?.activate())?.environments;
  } catch (error) {
    log.appendLine(`The Python extension did not start: ${error}`);
    return undefined;
  }
}

function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

async function findDslint(environments) {
  const selected = environments?.getActiveEnvironmentPath(vscode.workspace.workspaceFolders?.[0]?.uri);
  const environment = selected && (await environments.resolveEnvironment(selected));
  const python = environment?.executable.uri?.fsPath;
  // Conda on Windows keeps programs in a folder below the interpreter's.
  const beside = python ? [path.dirname(python), path.join(path.dirname(python), "Scripts")] : [];
  return [...beside, ...(process.env.PATH ?? "").split(path.delimiter)]
    .filter((folder) => path.isAbsolute(folder))
    .map((folder) => path.join(folder, PROGRAM))
    .find(isProgram);
}

async function stop() {
  const stopping = client;
  client = undefined;
  if (stopping?.isRunning()) await stopping.dispose();
}

async function start(environments, log) {
  const command = await findDslint(environments);
  if (!command) {
    vscode.window.showWarningMessage(
      'dslint is neither in the selected Python environment nor on PATH. Install it, then run "dslint: Restart Server".',
    );
    return;
  }
  log.appendLine(`Starting ${command} server`);
  const options = { documentSelector, outputChannel: log };
  client = new LanguageClient("dslint", "dslint", { command, args: ["server"] }, options);
  await client.start();
}

async function activate(context) {
  const log = vscode.window.createOutputChannel("dslint");
  const environments = await pythonEnvironments(log);
  const report = (error) => log.appendLine(String(error));
  // Restarts wait their turn, so that two quick changes never leave two servers running.
  const restart = () => {
    pending = pending.then(stop).catch(report).then(() => start(environments, log)).catch(report);
    return pending;
  };
  context.subscriptions.push(log, vscode.commands.registerCommand("dslint.restart", restart));
  if (environments) context.subscriptions.push(environments.onDidChangeActiveEnvironmentPath(restart));
  await restart();
}

module.exports = { activate, deactivate: () => pending.then(stop) };
