// node extension_side.js EXTENSION THRC: activates an unpacked extension in a stand-in for VS Code, with its own
// copy of the protocol library, and prints what the server that it asks for answers to `initialize`.
const Module = require("module");
const { spawn } = require("child_process");

const [folder, thrc] = process.argv.slice(2);
const packaged = Module.createRequire(`${folder}/`);
const protocol = packaged("vscode-languageserver-protocol/node");
packaged.resolve("vscode-languageclient/node");

class LanguageClient {
  constructor(id, name, server) {
    this.server = server;
  }

  async start() {
    const child = spawn(this.server.command, this.server.args, { stdio: ["pipe", "pipe", "inherit"] });
    const connection = protocol.createProtocolConnection(child.stdout, child.stdin);
    connection.listen();
    const answer = await connection.sendRequest("initialize", { processId: null, rootUri: null, capabilities: {} });
    console.log(JSON.stringify(answer));
    child.kill();
  }
}

const ignore = () => {};
const standIns = {
  "vscode-languageclient/node": { LanguageClient },
  vscode: {
    commands: { registerCommand: ignore },
    window: { createOutputChannel: ignore, showErrorMessage: console.error },
    workspace: {
      getConfiguration: (section) => ({ get: (key) => ({ "thrindex.path": thrc })[`${section}.${key}`] }),
      onDidChangeConfiguration: ignore,
      onDidGrantWorkspaceTrust: ignore,
    },
  },
};
const load = Module._load;
Module._load = (name, ...rest) => standIns[name] ?? load(name, ...rest);
packaged(folder).activate({ subscriptions: [] });
