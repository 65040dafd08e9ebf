// Starts `thrc lsp`, and again whenever the program to run may have changed.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;
let outputChannel;
let started = Promise.resolve();

async function start() {
  await stop();
  const command = vscode.workspace.getConfiguration("thrindex").get("path") || "thrc";
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "thr" }));
  // The server starts in the workspace, where Windows looks for a program before it looks on PATH.
  const options = vscode.workspace.isTrusted ? {} : { cwd: __dirname };
  client = new LanguageClient(
    "thrindex",
    "Thrindex",
    { command, args: ["lsp"], options },
    { documentSelector, outputChannel },
  );
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(
      `Cannot run "${command} lsp". Install Thrindex with its "editor" extra, and set thrindex.path to its thrc.`,
    );
  }
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

function restart() {
  started = started.then(start, start);
  return started;
}

exports.activate = (context) => {
  outputChannel = vscode.window.createOutputChannel("Thrindex");
  context.subscriptions.push(
    outputChannel,
    vscode.commands.registerCommand("thrindex.restart", restart),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("thrindex.path") && restart()),
  );
  return restart();
};

exports.deactivate = stop;
