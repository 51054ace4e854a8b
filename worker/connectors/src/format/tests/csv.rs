use expect_test::expect;

use super::*;

fn read_each(cases: &[(&str, &str)]) -> String {
    cases.iter().map(|(spec, input)| format!("{spec}\n{}", read(spec, &id_and_name(), input))).collect()
}

#[test]
fn dialects() {
    expect![[r##"
        csv
        {"id":1,"name":"a,\"b\"\r\nc"}
        {"id":2,"name":" 5' 11\""}
        {"id":3,"name":""}
        csv field-delimiter=\t disable-quote-character=true
        {"id":1,"name":"\"a"}
        {"id":2,"name":""}
        csv allow-comments=true null-literal=
        {"id":null,"name":"#"}
        csv escape-character=\
        {"id":1,"name":"a,b\n"}
        {"id":2,"name":"\""}
        csv trim-spaces=true empty-string-as-null=true
        {"id":1,"name":"a b"}
        {"id":2,"name":" a,b "}
        {"id":null,"name":null}
        csv fail-on-missing-columns=false ignore-trailing-unmappable=true
        {"id":1,"name":null}
        {"id":2,"name":"b"}
        csv ignore-parse-errors=true
        {"id":null,"name":"name"}
        {"id":1,"name":null}
        {"id":4,"name":"d"}
        ignored 5
    "##]]
    .assert_eq(&read_each(&[
        ("csv", "1,\"a,\"\"b\"\"\r\nc\" \r\n  \r\n\"2\", 5' 11\"\r3,,"),
        (r"csv field-delimiter=\t disable-quote-character=true", "1\t\"a\n2\t"),
        ("csv allow-comments=true null-literal=", "# it's \"odd\n,#\n"),
        (r"csv escape-character=\", "1,a\\,b\\n\n2,\"\\\"\""),
        ("csv trim-spaces=true empty-string-as-null=true", "1, a b \n2, \" a,b \" \n , "),
        ("csv fail-on-missing-columns=false ignore-trailing-unmappable=true", "1\n2,b,c,d"),
        ("csv ignore-parse-errors=true", "id,name\n1\n2,b,c\n3,\"a\"b\n4,d\n5,\"cut"),
    ]));
}

#[test]
fn errors_name_line_field_cause_and_remedy() {
    expect![[r#"
        csv
        line 1: field `id`: cannot read "id" as INT: expected a whole number in that type's range, without separators; remove the header line, as the format 'csv' has none, or set 'csv.ignore-parse-errors' = 'true' to read such values as NULL
        csv
        line 1: expected 2 CSV fields, found 1, starting with "1;a"; set 'csv.field-delimiter' = ';', or set 'csv.ignore-parse-errors' = 'true' to read past such records
        csv
        line 4: field `id`: cannot read "" as INT: expected a whole number in that type's range, without separators; set 'csv.null-literal' = '', or set 'csv.ignore-parse-errors' = 'true' to read such values as NULL
        csv allow-trailing-comma=false
        line 1: expected 2 CSV fields, found 3, starting with "1"; give every line the table's columns and quote fields that hold the delimiter, or set 'csv.ignore-parse-errors' = 'true' to read past such records
        csv ignore-parse-errors=true
        line 2: CSV field 2 has no closing quote; double the quotes inside a quoted field, or check 'csv.field-delimiter', 'csv.escape-character' and 'csv.disable-quote-character'
    "#]].assert_eq(&read_each(&[
        ("csv", "id,name"),
        ("csv", "1;a"),
        ("csv", "1,\"a\nb\"\n\n,c"),
        ("csv allow-trailing-comma=false", "1,a,"),
        ("csv ignore-parse-errors=true", "1,a\n2,\"b\n3,c\n"),
    ]));
}

#[test]
fn only_the_wanted_fields_are_read() {
    let geo = DataType::Struct(fields([("lat", DataType::Float64), ("lon", DataType::Float64)]));
    let stored = schema([("id", DataType::Int32), ("geo", geo)]);
    let wanted = schema([("geo", DataType::Struct(fields([("lon", DataType::Float64)])))]);
    let (batch, _) = decode("csv", &stored, &wanted, b"x,y;2.5\nx,").unwrap();
    assert_eq!(encode("json", &batch).unwrap(), "{\"geo\":{\"lon\":2.5}}\n{\"geo\":null}\n");
}

#[test]
fn a_message_with_two_records_is_refused() {
    let mut decoder = format("csv").decoder(&id_and_name(), &id_and_name(), Position::default()).unwrap();
    decoder.push_message(Some(b"1,\"a\nb\"\r\n")).unwrap();
    assert!(decoder.push_message(Some(b"2,a\nb")).unwrap_err().message.contains("several CSV records"));
    assert_eq!(decoder.flush().unwrap().len(), 1);
}

#[test]
fn written_values_never_spill() {
    let rows = |table: &SchemaRef, json: &str| decode("json", table, table, json.as_bytes()).unwrap().0;
    let names = rows(&schema([("s", DataType::Utf8)]), r#"[{"s":"a"},{"s":"a b"},{"s":"a,\""},{"s":""}]"#);
    assert_eq!(encode("csv", &names).unwrap(), "a\n\"a b\"\n\"a,\"\"\"\n\"\"\n");
    assert!(
        encode("csv disable-quote-character=true", &names).unwrap_err().message.contains("without quotes")
    );
    let tags = rows(&schema([("tags", types::array_of(DataType::Utf8))]), r#"{"tags":["a;b"]}"#);
    assert!(encode("csv", &tags).unwrap_err().message.contains("csv.array-element-delimiter"));
}
