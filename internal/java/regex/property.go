package regex

import (
	"strings"
	"unicode"
)

// property reads what follows \p. The look-ups below return nil for an unknown name.
func (p *parser) property(start int) runeSet {
	var name string
	if !p.accept('{') {
		name = string(p.next())
	} else {
		p.peek()
		var closed bool
		if name, closed = p.until('}'); !closed {
			p.failAt(start, "property name is not closed")
		}
	}
	set := lookupProperty(name, p.has(ignoreCase), p.has(unicodeClasses))
	if set == nil {
		p.failAt(start, "unknown character property %q", excerpt(name, 60))
	}
	return set
}

func lookupProperty(name string, fold, unicodeClasses bool) runeSet {
	if kind, value, ok := strings.Cut(name, "="); ok {
		switch strings.ToLower(kind) {
		case "sc", "script":
			return script(value)
		case "blk", "block":
			return block(value)
		case "gc", "general_category":
			return namedClass(value, fold)
		}
		return nil
	}
	if rest, ok := strings.CutPrefix(name, "In"); ok {
		return block(rest)
	}
	if rest, ok := strings.CutPrefix(name, "Is"); ok {
		if set := unicodeProperty(strings.ToUpper(rest), fold); set != nil {
			return set
		}
		if set := namedClass(rest, fold); set != nil {
			return set
		}
		return script(rest)
	}
	if unicodeClasses {
		if set := unicodePOSIX(strings.ToUpper(name), fold); set != nil {
			return set
		}
	}
	return namedClass(name, fold)
}

// namedClass knows the general categories, the ASCII POSIX classes and java.lang.Character's tests.
func namedClass(name string, fold bool) runeSet {
	if fold {
		switch name {
		case "Lu", "Ll", "Lt":
			name = "LC"
		case "Lower", "Upper":
			name = "Alpha"
		}
	}
	if table := unicode.Categories[name]; table != nil {
		return tables(table)
	}
	if test, ok := strings.CutPrefix(name, "java"); ok {
		return characterTest(test, fold)
	}
	switch name {
	case "LD":
		return tables(unicode.L, unicode.Nd)
	case "L1":
		return spans("\x00\u00FF")
	case "all":
		return anyRune()
	case "ASCII":
		return spans("\x00\x7F")
	case "Alnum":
		return spans("09AZaz")
	case "Alpha":
		return spans("AZaz")
	case "Blank":
		return chars(" \t")
	case "Cntrl":
		return spans("\x00\x1F\x7F\x7F")
	case "Digit":
		return spans("09")
	case "Graph":
		return spans("!~")
	case "Lower":
		return spans("az")
	case "Print":
		return spans(" ~")
	case "Punct":
		return spans("!/:@[`{~")
	case "Space":
		return spans("\t\r  ")
	case "Upper":
		return spans("AZ")
	case "XDigit":
		return spans("09AFaf")
	}
	return nil
}

func characterTest(name string, fold bool) runeSet {
	ignorable := union(spans("\x00\x08\x0E\x1B\x7F\u009F"), tables(unicode.Cf))
	switch name {
	case "LowerCase", "UpperCase", "TitleCase", "Alphabetic", "Ideographic", "Digit", "Letter":
		return unicodeProperty(strings.ToUpper(name), fold)
	case "Defined":
		return tables(unicode.Cn).not()
	case "LetterOrDigit":
		return tables(unicode.L, unicode.Nd)
	case "JavaIdentifierStart":
		return tables(unicode.L, unicode.Nl, unicode.Sc, unicode.Pc)
	case "JavaIdentifierPart":
		return union(ignorable, tables(unicode.L, unicode.Nl, unicode.Sc, unicode.Pc, unicode.Nd, unicode.Mc, unicode.Mn))
	case "UnicodeIdentifierStart":
		return tables(unicode.L, unicode.Nl, unicode.Other_ID_Start)
	case "UnicodeIdentifierPart":
		return union(ignorable, tables(unicode.L, unicode.Nl, unicode.Pc, unicode.Nd, unicode.Mc, unicode.Mn, unicode.Other_ID_Start, unicode.Other_ID_Continue))
	case "IdentifierIgnorable":
		return ignorable
	case "SpaceChar":
		return tables(unicode.Z)
	case "Whitespace":
		return union(spans("\t\r\x1C\x1F"), tables(unicode.Z).and(chars("\u00A0\u2007\u202F").not()))
	case "ISOControl":
		return tables(unicode.Cc)
	case "Mirrored": // Go has no table for it, so this covers Latin-1 only
		return chars("()<>[]{}«»")
	}
	return nil
}

// unicodeProperty knows the binary properties, by their names in upper case.
func unicodeProperty(name string, fold bool) runeSet {
	if fold && (name == "LOWERCASE" || name == "UPPERCASE" || name == "TITLECASE") {
		return tables(unicode.LC, unicode.Other_Lowercase, unicode.Other_Uppercase)
	}
	switch name {
	case "ALPHABETIC":
		return tables(unicode.L, unicode.Nl, unicode.Other_Alphabetic)
	case "ASSIGNED":
		return tables(unicode.Cn).not()
	case "CONTROL":
		return tables(unicode.Cc)
	case "HEXDIGIT", "HEX_DIGIT":
		return tables(unicode.Nd, unicode.Hex_Digit)
	case "IDEOGRAPHIC":
		return tables(unicode.Ideographic)
	case "JOINCONTROL", "JOIN_CONTROL":
		return tables(unicode.Join_Control)
	case "LETTER":
		return tables(unicode.L)
	case "LOWERCASE":
		return tables(unicode.Ll, unicode.Other_Lowercase)
	case "UPPERCASE":
		return tables(unicode.Lu, unicode.Other_Uppercase)
	case "TITLECASE":
		return tables(unicode.Lt)
	case "NONCHARACTERCODEPOINT", "NONCHARACTER_CODE_POINT":
		return tables(unicode.Noncharacter_Code_Point)
	case "PUNCTUATION":
		return tables(unicode.P)
	case "WHITESPACE", "WHITE_SPACE":
		return tables(unicode.White_Space)
	case "WORD":
		return tables(unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control)
	}
	return unicodePOSIX(name, fold)
}

// unicodePOSIX gives the POSIX classes their meaning under (?U).
func unicodePOSIX(name string, fold bool) runeSet {
	switch name {
	case "ALPHA":
		return unicodeProperty("ALPHABETIC", fold)
	case "LOWER", "UPPER":
		return unicodeProperty(name+"CASE", fold)
	case "SPACE":
		return tables(unicode.White_Space)
	case "PUNCT":
		return tables(unicode.P)
	case "XDIGIT":
		return unicodeProperty("HEXDIGIT", fold)
	case "ALNUM":
		return union(unicodeProperty("ALPHABETIC", fold), tables(unicode.Nd))
	case "CNTRL":
		return tables(unicode.Cc)
	case "DIGIT":
		return tables(unicode.Nd)
	case "BLANK":
		return union(chars("\t"), tables(unicode.Zs))
	case "GRAPH":
		return tables(unicode.Z, unicode.Cc, unicode.Cs, unicode.Cn).not()
	case "PRINT":
		return tables(unicode.Zl, unicode.Zp, unicode.Cc, unicode.Cs, unicode.Cn).not()
	}
	return nil
}
