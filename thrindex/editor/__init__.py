"""The language server: the compiler's own parser and checker, kept warm between edits."""
