package format

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"flowbridge/internal/message"
	_ "flowbridge/internal/seeded"
	"flowbridge/nodes"
)

func readCSV(l Layout, input string) []string {
	l.Format = CSV
	return read(l, Input{Reader: strings.NewReader(input)})
}

func TestCSVAsSpreadsheetsSaveIt(t *testing.T) {
	const clean = "id,name,price\n007,\"Zoë \"\"Z\"\"\nJr\",\"1,5\"\n2,5\" disk,\n"
	want := []string{`{"id":"007","name":"Zoë \"Z\"\nJr","price":"1,5"}`, `{"id":"2","name":"5\" disk","price":""}`}
	with := func(separator string) string {
		return strings.Replace(strings.ReplaceAll(clean, ",", separator), `"1`+separator+`5"`, "1,5", 1)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with("\t"))
	latin, _ := charmap.Windows1252.NewEncoder().String(clean)
	_, rows, _ := strings.Cut(clean, "\n")
	columns := []string{"id", "name", "price"}
	for name, c := range map[string]struct {
		input string
		Layout
	}{
		"clean":               {input: clean},
		"no final newline":    {input: strings.TrimSuffix(clean, "\n")},
		"byte-order mark":     {input: "\ufeff" + clean},
		"CRLF":                {input: strings.ReplaceAll(clean, "\n", "\r\n")},
		"CR":                  {input: strings.ReplaceAll(clean, "\n", "\r")},
		"semicolons":          {input: with(";")},
		"bars":                {input: with("|")},
		"UTF-16 with tabs":    {input: utf16},
		"a sep line":          {input: "sep=:\r\n" + with(":")},
		"empty rows":          {input: "\n,,\n" + strings.Replace(clean, "\n2", "\n, ,\n\n2", 1) + ",,\n,,\n"},
		"a title":             {input: "Orders\n" + clean},
		"a padded title":      {input: "Orders, March;;\n;;\n" + with(";")},
		"facts above":         {input: "From:,Ann\nDate:,today\n\n" + clean},
		"padded rows":         {input: strings.NewReplacer("price\n", "price,,\n", "disk,", "disk,,,").Replace(clean)},
		"spaces after commas": {input: strings.Replace(strings.ReplaceAll(clean, ",", ", "), "1, 5", "1,5", 1)},
		"joined files":        {input: strings.Replace(clean, "\n2", "\n\ufeffid,name,price\n2", 1)},
		"a named encoding":    {latin, Layout{encoding: charmap.Windows1252}},
		"a named header":      {"a,\"b\n" + clean, Layout{headerLine: 2}},
		"no header":           {rows, Layout{columns: columns}},
		"renamed columns":     {"a,a,\n" + rows, Layout{headerLine: 1, columns: columns}},
	} {
		if got := readCSV(c.Layout, c.input); !slices.Equal(got, want) {
			t.Errorf("%s gave %q", name, got)
		}
	}
}

func TestCSVThatIsOddOrWrong(t *testing.T) {
	const none = "!no row was read: "
	for input, want := range map[string][]string{
		"":                           nil,
		"a,b\n":                      nil,
		"name\nname\n\nAl\n":         {`{"name":"name"}`, `{"name":"Al"}`},
		",a\nk,x\nl,y\n":             {none + "the header could be line 1"},
		",a,b\n0,x,y\n":              {`{"column_1":"0","a":"x","b":"y"}`},
		"a,b\n1\n2,3\n4,5,6\n7,8\n":  {"!line 2: the row has 1 cell, and the header has 2", `{"a":"2","b":"3"}`, "!line 4: the row has 3 cells", `{"a":"7"`},
		"a,b\n1,\"x\"y\n2,3\n":       {"!line 2: text follows a closing quote", `{"a":"2"`},
		"a,b\n1,2\n3,\"x\n4,5\n":     {`{"a":"1"`, "!lines 3 to 4: a quote is never closed"},
		"a,b\n1,Zo\xeb\n2,3\n":       {"!line 2: the text is not UTF-8", `{"a":"2"`},
		"a,b,a\n1,2,3\n":             {none + `line 1: two columns are named "a"`},
		"1,Ann\n2,Bo\n":              {none + "line 1 looks like data"},
		"a,b;c\nd,e;f\n":             {none + "the cells could be separated by ',' or by ';'"},
		"a,b\nc,d,e\nf,g,h\n":        {none + "the header could be line 1, which has 2 cells, or line 2"},
		"name\nAl\nSmith, J\nBo\n":   {none + "the header could be line 1"},
		"Title\n\nname\nAl\n":        {none + "the header could be line 1"},
		"PK\x03\x04\x14\x00\x06\x00": {none + "this is not CSV text"},
		"a,b\n1,2\n\"" + strings.Repeat(strings.Repeat("x", 1<<20)+"\n", 4) + "3,4\n": {`{"a":"1"`, "!lines 3 to 6: a quote is still open", `{"a":"3"`},
	} {
		if got := readCSV(Layout{}, input); !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Errorf("%.40q gave %.200q", input, got)
		}
	}
	if got := readCSV(Layout{headerLine: 3}, "a,b\n1,2\n"); len(got) != 1 || !strings.Contains(got[0], "the last line is 2") {
		t.Errorf("a header beyond the end gave %q", got)
	}
}

func TestTotalsAndUnitsDoNotPassForData(t *testing.T) {
	const header, rows = "name,qty,price\n", "Al,1,$2.50\nBo,3,$4\n"
	data := []string{`{"name":"Al"`, `{"name":"Bo"`}
	expect := func(l Layout, input string, want ...[]string) {
		t.Helper()
		if got := readCSV(l, input); !slices.EqualFunc(got, slices.Concat(want...), strings.HasPrefix) {
			t.Errorf("%q with %q gave %q", input, l.totalsAndUnits, got)
		}
	}
	kept := []string{`{"name":`}
	for _, totals := range []string{"Total,4,$6.50\n", " GRAND TOTAL: ,,\"1,006.5\"\n", ",Summe,-6\n"} {
		expect(Layout{}, header+rows+totals, data, []string{"!line 4: it looks like a row of totals; set `totals_and_units`"})
		expect(Layout{totalsAndUnits: "skip"}, header+totals+rows+totals, data)
		expect(Layout{totalsAndUnits: "keep"}, header+rows+totals, data, kept)
	}
	for _, units := range []string{",-,$\n", ",,(EUR)\n", "Name,Menge,Preis\n"} {
		expect(Layout{}, header+units+rows, []string{"!line 2: it looks like units"}, data)
		expect(Layout{totalsAndUnits: "skip"}, header+units+rows, data)
		expect(Layout{totalsAndUnits: "keep"}, header+units+rows, kept, data)
	}
	for _, odd := range []string{"Cy,,\n", "Cy,many,\n", "Cy,open,open\n", ",NA,NaN\n", ",many,5\n", "Total,,\n", "Total,many,5\n", "Total Oil,1,2\n"} {
		expect(Layout{}, header+odd+rows, kept, data)
	}
	expect(Layout{}, "Who,Values\nname,qty\nAl,1\nBo,3\n", []string{"!line 2: it looks like units", `{"Who":"Al"`, `{"Who":"Bo"`})
	expect(Layout{}, "name,qty\nCy,-\nAl,1\nBo,3\n", kept, data)
	for _, value := range []string{"1.2e-05", "-inf", "SW1A 1AA", "555-1234 x12", "EUR 12.50"} {
		expect(Layout{}, "name,value\nCy,"+value+"\nAl,1\nBo,3\n", kept, data)
	}
	expect(Layout{}, header+"Cy,1e-05,2.5E+10\n"+rows, kept, data)
	expect(Layout{}, "name,area\n,m2\nAl,1\nBo,3\n", []string{"!line 2: it looks like units"}, data)
	expect(Layout{}, "name,size\nCy,XL\nAl,1\nBo,3\nDi,S\n", kept, data, kept)
	expect(Layout{}, "name,street\nCy,The Mill\nAl,1 High St\nBo,3 Low Rd\n", kept, data)
	expect(Layout{}, "id,kind,sum\n1,total,5\n", []string{`{"id":"1"`})
	expect(Layout{}, "size\nXL\n1\n2\n", slices.Repeat([]string{`{"size":`}, 3))
}

// appendTo adds bodies to a file's content. A failure is written as "!" and its error.
func appendTo(t interface{ Fatal(...any) }, l Layout, file string, bodies ...string) string {
	l.Format = CSV
	header, err := l.HeaderOf(strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	written := []byte(file)
	for _, body := range bodies {
		d := nodes.Delivery{Message: &message.Message{Body: []byte(body)}}
		if written = l.Append(written, &header, &d); d.Err != nil {
			written = append(written, "!"+d.Err.Error()...)
		}
	}
	return string(written)
}

func TestWrittenCellsNeverRunAsFormulas(t *testing.T) {
	for value, want := range map[string]string{
		`"=1+1"`: `'=1+1`, `"+A1"`: `'+A1`, `"-2+3"`: `'-2+3`, `"@SUM(A1)"`: `'@SUM(A1)`, `" =1"`: `' =1`, `"\t=1"`: "\"'\t=1\"", `"＝1"`: `'＝1`,
		`"\u003d1"`: `'=1`, `-5`: `-5`, `"-5.25"`: `-5.25`, `"-1,5"`: `"-1,5"`, `-1e-7`: `-1e-7`, `1.10`: `1.10`, `"a=b"`: `a=b`,
		`null`: `""`, `true`: `true`, `{"k": [1, 2]}`: `"{""k"":[1,2]}"`,
	} {
		once := appendTo(t, Layout{}, "", `{"=name":`+value+`}`)
		if twice := appendTo(t, Layout{}, once, `{"=name":`+value+`}`); twice != "'=name\n"+want+"\n"+want+"\n" {
			t.Errorf("%s gave %q", value, twice)
		}
	}
}

func TestAppendingKeepsTheHeader(t *testing.T) {
	const body = `{"a":1,"b":"x"}`
	for _, c := range []struct {
		Layout
		file, body, want string
	}{
		{Layout{}, "\ufeffb;c;a\r\n", body, "x;;1\r\n"},
		{Layout{separator: ';'}, "Orders\n\nb,a\ny,2\n", body, "x,1\n"},
		{Layout{separator: ':'}, "b:a\n", body, "x:1\n"},
		{Layout{columns: []string{"c", "b"}}, "", body, "c,b\n,x\n"},
		{Layout{}, "", "<r><a>1</a></r>", "a\n1\n"},
		{Layout{}, "a,c\n", body, `!the header has no column "b"`},
		{Layout{}, "", "[1]", "!the body is not an object"},
		{Layout{}, "", `{"a":1,"a":2}`, "!the body has two fields"},
	} {
		if got := appendTo(t, c.Layout, c.file, c.body); got != c.file+c.want && (c.want[0] != '!' || !strings.HasPrefix(got, c.file+c.want)) {
			t.Errorf("%q became %q", c.file, got)
		}
	}
}

func TestCSVAgreesWithTheStandardLibrary(t *testing.T) {
	cell := rapid.StringOf(rapid.SampledFrom([]rune("a1é ,;\t|\"\n")))
	rapid.Check(t, func(t *rapid.T) {
		separator := rapid.SampledFrom([]byte(separators)).Draw(t, "separator")
		table, bodies := [][]string{{"a", "b", "c"}}, []string{}
		for range rapid.IntRange(1, 6).Draw(t, "rows") {
			row := []string{"x" + cell.Draw(t, "a"), cell.Draw(t, "b"), cell.Draw(t, "c")}
			body, _ := json.Marshal(map[string]string{"a": row[0], "b": row[1], "c": row[2]})
			table, bodies = append(table, row), append(bodies, string(body))
		}
		var theirs bytes.Buffer
		writer := csv.NewWriter(&theirs)
		writer.Comma, writer.UseCRLF = rune(separator), rapid.Bool().Draw(t, "crlf")
		_ = writer.WriteAll(table)
		ours := appendTo(t, Layout{separator: separator}, "", bodies...)
		for _, file := range []string{theirs.String(), ours} {
			if got := readCSV(Layout{totalsAndUnits: "keep"}, file); !slices.Equal(got, bodies) {
				t.Fatalf("%q gave %q", file, got)
			}
		}
		reader := csv.NewReader(strings.NewReader(ours))
		reader.Comma = rune(separator)
		if got, err := reader.ReadAll(); !slices.EqualFunc(got, table, slices.Equal) {
			t.Fatalf("%q is read by others as %q, %v", ours, got, err)
		}
	})
}
