" Generated from thr.lark by `python -m thrindex.highlighting`.

if exists("b:current_syntax")
  finish
endif
scriptencoding utf-8

syntax case match
syntax iskeyword @,48-57,_
syntax sync maxlines=1

" Of the patterns that match at one place, Vim takes the last.
syntax match thrPunctuation /\v%(\(|\)|,|\.|:|\[|\]|\{|\})/
syntax match thrOperator /\v%(!\=|\*\=|\+\=|\-\=|\-\>|\/\/|\/\=|\<\<|\<\=|\=\=|\>\=|\>\>|\%|'|\*|\+|\-|\/|\<|\=|\>|\^|\|)/
syntax match thrName /\v%(\d@!\k)\k*/
syntax match thrFunction /\v%(\d@!\k)\k*%(\()@=/
syntax match thrType /\v[A-Z]\k+/
syntax match thrConstant /\v%(false|true)%(\k)@!/
syntax match thrKeyword /\v%(unless|while|else|then|when|and|not|if|or)%(\k)@!%([ \t]*[=:])@!/
syntax match thrKeyword /\vunless%(\k)@!%([ \t]*refractory%(\k)@!)@=/ nextgroup=thrKeyword7_1 skipwhite
syntax match thrKeyword7_1 /\vrefractory%(\k)@!/ contained
highlight default link thrKeyword7_1 thrKeyword
syntax match thrKeyword /\v%(%(^|[{,])\s*)@100<=%(update|train)%(\k)@!%([ \t]*%(\{))@=/
syntax match thrKeyword /\v%(%(^|[{,])\s*)@100<=%(spike)%(\k)@!%([ \t]*%(\(|\+%([ =>])@!|\-%([ =>])@!|%(%(unless|while|else|then|when|and|or)%(\k)@!)@!%(\d@!\k)\k*|%([0-9]+%(_[0-9]+)*%(\.[0-9]*)?|\.[0-9]+)%([eE][+-]?[0-9]+)?|"[^"]*"|\[|if%(\k)@!|not%(\k)@!|when%(\k)@!))@=/
syntax match thrKeyword /\v%(%(^|[{,])\s*)@100<=%(refractory)%(\k)@!%([ \t]*%(\(|\+%([ =>])@!|\-%([ =>])@!|%(%(unless|while|else|then|when|and|or)%(\k)@!)@!%(\d@!\k)\k*|%([0-9]+%(_[0-9]+)*%(\.[0-9]*)?|\.[0-9]+)%([eE][+-]?[0-9]+)?|"[^"]*"|\[|if%(\k)@!|not%(\k)@!|while%(\k)@!))@=/
syntax match thrKeyword /\v%(%(^|[{,])\s*)@100<=%(held)%(\k)@!%([ \t]*%(port%(\k)@!))@=/
syntax match thrKeyword /\v%(%(^|[{,])\s*)@100<=%(require|emit)%(\k)@!%([ \t]*%(\(|\+%([ =>])@!|\-%([ =>])@!|%(%(unless|while|else|then|when|and|or)%(\k)@!)@!%(\d@!\k)\k*|%([0-9]+%(_[0-9]+)*%(\.[0-9]*)?|\.[0-9]+)%([eE][+-]?[0-9]+)?|"[^"]*"|\[|if%(\k)@!|not%(\k)@!))@=/
syntax match thrDeclaration /\v%(dynamics|connect|decode|neuron|output|target|input|layer|model|param|state|port|let|use|fn)%(\k)@!%([ \t]*%(%(unless|while|else|then|when|and|or)%(\k)@!)@!%(\d@!\k)\k*)@=/ nextgroup=thrName13_1 skipwhite
syntax match thrName13_1 /\v%(%(unless|while|else|then|when|and|or)%(\k)@!)@!%(\d@!\k)\k*/ contained
highlight default link thrName13_1 thrName
syntax match thrDeclaration /\v%(dynamics|connect|decode|neuron|output|target|input|layer|model|param|state|port|let|use|fn)%(\k)@!%([ \t]*%(%(unless|while|else|then|when|and|or)%(\k)@!)@!%(\d@!\k)\k*%(\()@=)@=/ nextgroup=thrFunction14_1 skipwhite
syntax match thrFunction14_1 /\v%(%(unless|while|else|then|when|and|or)%(\k)@!)@!%(\d@!\k)\k*%(\()@=/ contained
highlight default link thrFunction14_1 thrFunction
syntax match thrDeclaration /\v%(dynamics|connect|decode|neuron|output|target|input|layer|model|param|state|port|let|use|fn)%(\k)@!%([ \t]*%(%(unless|while|else|then|when|and|or)%(\k)@!)@![A-Z]\k+)@=/ nextgroup=thrType15_1 skipwhite
syntax match thrType15_1 /\v%(%(unless|while|else|then|when|and|or)%(\k)@!)@![A-Z]\k+/ contained
highlight default link thrType15_1 thrType
syntax match thrNumber /\v%([0-9]+%(_[0-9]+)*%(\.[0-9]*)?|\.[0-9]+)%([eE][+-]?[0-9]+)?/
syntax match thrNumber /\v%([0-9]+%(_[0-9]+)*%(\.[0-9]*)?|\.[0-9]+)%([eE][+-]?[0-9]+)?%([ \t]*%(steps|step|%(%(f|p|n|u|µ|μ|m|c|k|M|G))?%(ohm|Ohm|mol|Hz|s|V|A|S|F|C|Ω|J|W|m|K|M))%(\k)@!%(\^-?[0-9]+%(\.[0-9]+)?)?%(\/%(steps|step|%(%(f|p|n|u|µ|μ|m|c|k|M|G))?%(ohm|Ohm|mol|Hz|s|V|A|S|F|C|Ω|J|W|m|K|M))%(\k)@!%(\^-?[0-9]+%(\.[0-9]+)?)?)*)@=/ nextgroup=thrUnit17_1 skipwhite
syntax match thrUnit17_1 /\v%(steps|step|%(%(f|p|n|u|µ|μ|m|c|k|M|G))?%(ohm|Ohm|mol|Hz|s|V|A|S|F|C|Ω|J|W|m|K|M))%(\k)@!%(\^-?[0-9]+%(\.[0-9]+)?)?%(\/%(steps|step|%(%(f|p|n|u|µ|μ|m|c|k|M|G))?%(ohm|Ohm|mol|Hz|s|V|A|S|F|C|Ω|J|W|m|K|M))%(\k)@!%(\^-?[0-9]+%(\.[0-9]+)?)?)*/ contained
highlight default link thrUnit17_1 thrUnit
syntax match thrString /\v"[^"]*"/
syntax match thrComment /\v#.*/ contains=@Spell
syntax match thrDoc /\v##.*/ contains=@Spell

highlight default link thrDoc SpecialComment
highlight default link thrComment Comment
highlight default link thrString String
highlight default link thrNumber Number
highlight default link thrUnit Special
highlight default link thrDeclaration Keyword
highlight default link thrKeyword Statement
highlight default link thrConstant Boolean
highlight default link thrType Type
highlight default link thrFunction Function
highlight default link thrOperator Operator

let b:current_syntax = "thr"
