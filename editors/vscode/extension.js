const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const settings = workspace.getConfiguration("wavesmith");
  const server = { command: settings.get("path"), args: ["lsp", ...settings.get("arguments")] };
  client = new LanguageClient("wavesmith", "Wavesmith", server, { documentSelector: [{ language: "wavesmith" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
