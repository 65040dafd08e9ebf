// node textmate_side.js GRAMMAR FILE...: VS Code's tokenizer. Prints each file as [text, innermost scope] pairs.
const fs = require("fs");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

async function main(grammarPath, ...files) {
  await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async () => textmate.parseRawGrammar(fs.readFileSync(grammarPath, "utf8"), grammarPath),
  });
  const grammar = await registry.loadGrammar("source.thr");
  const tokenized = files.map((file) => {
    let stack = textmate.INITIAL;
    return fs.readFileSync(file, "utf8").split("\n").flatMap((line) => {
      const { tokens, ruleStack } = grammar.tokenizeLine(line, stack);
      stack = ruleStack;
      return [...tokens.map((each) => [line.slice(each.startIndex, each.endIndex), each.scopes.at(-1)]), ["\n", ""]];
    });
  });
  console.log(JSON.stringify(tokenized));
}

main(...process.argv.slice(2));
