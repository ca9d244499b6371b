package regex

import (
	"strings"
	"unicode"
)

// scriptCodes pairs ISO 15924 codes with script names, for the scripts in wide use.
const scriptCodes = `Arab=Arabic Armn=Armenian Beng=Bengali Bopo=Bopomofo Brai=Braille Cans=Canadian_Aboriginal
Cher=Cherokee Copt=Coptic Cyrl=Cyrillic Deva=Devanagari Ethi=Ethiopic Geor=Georgian Goth=Gothic Grek=Greek
Gujr=Gujarati Guru=Gurmukhi Hang=Hangul Hani=Han Hebr=Hebrew Hira=Hiragana Kana=Katakana Khmr=Khmer Knda=Kannada
Laoo=Lao Latn=Latin Mlym=Malayalam Mong=Mongolian Mymr=Myanmar Ogam=Ogham Orya=Oriya Runr=Runic Sinh=Sinhala
Syrc=Syriac Taml=Tamil Telu=Telugu Tfng=Tifinagh Tglg=Tagalog Thaa=Thaana Tibt=Tibetan Yiii=Yi
Zinh=Inherited Zyyy=Common Zzzz=Unknown`

func script(name string) runeSet {
	for pair := range strings.FieldsSeq(scriptCodes) {
		if code, long, _ := strings.Cut(pair, "="); strings.EqualFold(code, name) {
			name = long
		}
	}
	if strings.EqualFold(name, "Unknown") {
		return tables(unicode.Cn, unicode.Co, unicode.Cs)
	}
	for long, table := range unicode.Scripts {
		if strings.EqualFold(long, name) {
			return tables(table)
		}
	}
	return nil
}

// blocks holds the Unicode blocks in wide use. Go has no table of them.
var blocks = [...]struct {
	name   string
	lo, hi rune
}{
	{"Basic Latin", 0, 0x7F}, {"Latin-1 Supplement", 0x80, 0xFF}, {"Latin Extended-A", 0x100, 0x17F},
	{"Latin Extended-B", 0x180, 0x24F}, {"IPA Extensions", 0x250, 0x2AF}, {"Spacing Modifier Letters", 0x2B0, 0x2FF},
	{"Combining Diacritical Marks", 0x300, 0x36F}, {"Greek", 0x370, 0x3FF}, {"Greek and Coptic", 0x370, 0x3FF},
	{"Cyrillic", 0x400, 0x4FF}, {"Cyrillic Supplement", 0x500, 0x52F}, {"Cyrillic Supplementary", 0x500, 0x52F},
	{"Armenian", 0x530, 0x58F}, {"Hebrew", 0x590, 0x5FF}, {"Arabic", 0x600, 0x6FF}, {"Syriac", 0x700, 0x74F},
	{"Thaana", 0x780, 0x7BF}, {"Devanagari", 0x900, 0x97F}, {"Bengali", 0x980, 0x9FF}, {"Gurmukhi", 0xA00, 0xA7F},
	{"Gujarati", 0xA80, 0xAFF}, {"Oriya", 0xB00, 0xB7F}, {"Tamil", 0xB80, 0xBFF}, {"Telugu", 0xC00, 0xC7F},
	{"Kannada", 0xC80, 0xCFF}, {"Malayalam", 0xD00, 0xD7F}, {"Sinhala", 0xD80, 0xDFF}, {"Thai", 0xE00, 0xE7F},
	{"Lao", 0xE80, 0xEFF}, {"Tibetan", 0xF00, 0xFFF}, {"Myanmar", 0x1000, 0x109F}, {"Georgian", 0x10A0, 0x10FF},
	{"Hangul Jamo", 0x1100, 0x11FF}, {"Ethiopic", 0x1200, 0x137F}, {"Cherokee", 0x13A0, 0x13FF},
	{"Ogham", 0x1680, 0x169F}, {"Runic", 0x16A0, 0x16FF}, {"Khmer", 0x1780, 0x17FF}, {"Mongolian", 0x1800, 0x18AF},
	{"Latin Extended Additional", 0x1E00, 0x1EFF}, {"Greek Extended", 0x1F00, 0x1FFF},
	{"General Punctuation", 0x2000, 0x206F}, {"Superscripts and Subscripts", 0x2070, 0x209F},
	{"Currency Symbols", 0x20A0, 0x20CF}, {"Letterlike Symbols", 0x2100, 0x214F}, {"Number Forms", 0x2150, 0x218F},
	{"Arrows", 0x2190, 0x21FF}, {"Mathematical Operators", 0x2200, 0x22FF}, {"Miscellaneous Technical", 0x2300, 0x23FF},
	{"Box Drawing", 0x2500, 0x257F}, {"Block Elements", 0x2580, 0x259F}, {"Geometric Shapes", 0x25A0, 0x25FF},
	{"Miscellaneous Symbols", 0x2600, 0x26FF}, {"Dingbats", 0x2700, 0x27BF}, {"Braille Patterns", 0x2800, 0x28FF},
	{"CJK Symbols and Punctuation", 0x3000, 0x303F}, {"Hiragana", 0x3040, 0x309F}, {"Katakana", 0x30A0, 0x30FF},
	{"Bopomofo", 0x3100, 0x312F}, {"Hangul Compatibility Jamo", 0x3130, 0x318F}, {"CJK Compatibility", 0x3300, 0x33FF},
	{"CJK Unified Ideographs Extension A", 0x3400, 0x4DBF}, {"CJK Unified Ideographs", 0x4E00, 0x9FFF},
	{"Hangul Syllables", 0xAC00, 0xD7AF}, {"High Surrogates", 0xD800, 0xDB7F}, {"Low Surrogates", 0xDC00, 0xDFFF},
	{"Private Use Area", 0xE000, 0xF8FF}, {"CJK Compatibility Ideographs", 0xF900, 0xFAFF},
	{"Variation Selectors", 0xFE00, 0xFE0F}, {"Halfwidth and Fullwidth Forms", 0xFF00, 0xFFEF},
	{"Specials", 0xFFF0, 0xFFFF}, {"Miscellaneous Symbols and Pictographs", 0x1F300, 0x1F5FF},
	{"Emoticons", 0x1F600, 0x1F64F},
}

// block accepts Java's three spellings: Latin-1 Supplement, Latin-1Supplement and LATIN_1_SUPPLEMENT.
func block(name string) runeSet {
	constant := strings.NewReplacer(" ", "_", "-", "_")
	for _, b := range blocks {
		if strings.EqualFold(name, b.name) || strings.EqualFold(name, strings.ReplaceAll(b.name, " ", "")) ||
			strings.EqualFold(name, constant.Replace(b.name)) {
			return runeSet{{b.lo, b.hi}}
		}
	}
	return nil
}
