"""Syntax colouring. One table of rules, made from `grammar/thr.lark`, serves Pygments, TextMate and Vim."""
