use expect_test::expect;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_dataflow::ChangeKind::{Delete, Insert, UpdateAfter, UpdateBefore};

use super::*;

fn nested() -> SchemaRef {
    let item = DataType::Struct(fields([("n", DataType::Int32), ("s", DataType::Utf8)]));
    schema([("items", types::array_of(item)), ("m", types::map_of(DataType::Utf8, DataType::Int32))])
}

#[test]
fn values_of_another_kind_are_coerced_as_in_flink() {
    let table = schema([
        ("n", DataType::Int32),
        ("d", DataType::Decimal128(6, 2)),
        ("b", DataType::Boolean),
        ("s", DataType::Utf8),
    ]);
    let input = r#"{"n":" 7 ","d":"19.995","b":"TRUE","s":1.50}
        {"n":-3.9,"d":123456.78,"b":1,"s":{"a": [1, "\u00e9 ", null, 1e2], "b": {}}}
        [{"\u006e":1,"other":{"n":2}}, {"s":"first","s":false}]"#;
    expect![[r#"
        {"n":7,"d":2E+1,"b":true,"s":"1.50"}
        {"n":-3,"d":null,"b":false,"s":"{\"a\":[1,\"é \",null,100.0],\"b\":{}}"}
        {"n":1,"d":null,"b":null,"s":null}
        {"n":null,"d":null,"b":null,"s":"false"}
    "#]]
    .assert_eq(&read("json", &table, input));
}

#[test]
fn the_last_of_equal_keys_wins() {
    let input = r#"{"items":[{"n":1,"s":"a"}],"m":{"a":1,"b":2,"a":3},"items":[null,{"n":2}]}
        {"m":{"b":null}}"#;
    expect![[r#"
        {"items":[null,{"n":2,"s":null}],"m":{"b":2,"a":3}}
        {"items":null,"m":{"b":null}}
    "#]]
    .assert_eq(&read("json", &nested(), input));
}

#[test]
fn an_ignored_error_costs_only_its_value_or_its_record() {
    let lines: [&[u8]; 8] = [
        br#"{"items":[{"n":1,"s":"good"}]}"#,
        br#"{"m":{"a":1},"items":[{"n":2,"s":"lost"},{"s":"cut"#,
        br#"{"m":{"a":1,"b":004}}"#,
        b"{\"items\":[{\"s\":\"\xFF\"}]}",
        br#"{"items":[{"n":99999999999,"s":"kept"},7,{"n":{"n":1}}],"m":{"a":"x"}}"#,
        br#"{"items":{"n":1},"m":[1]}"#,
        br#"[{"m":{"z":1}},2]"#,
        br#"{"m":{"last":1}}"#,
    ];
    expect![[r#"
        {"items":[{"n":1,"s":"good"}],"m":null}
        {"items":[{"n":null,"s":"kept"},null,{"n":null,"s":null}],"m":{"a":null}}
        {"items":null,"m":null}
        {"items":null,"m":{"last":1}}
        ignored 6
    "#]]
    .assert_eq(&read("json ignore-parse-errors=true", &nested(), lines.join(&b'\n')));
}

#[test]
fn errors_name_line_field_cause_and_remedy() {
    let bid = DataType::Struct(fields([("price", DataType::Int64), ("at", types::timestamp(3, false))]));
    let deep = format!(r#"{{"other":{}"#, "[".repeat(100_000));
    let inputs: [&[u8]; 9] = [
        b"{}\n\n{\"bid\":{\"price\":9223372036854775808}}",
        br#"{"bid":{"at":"2024-01-01T00:00:00"}}"#,
        br#"{"bid":{"at":"2024-01-01T00:00:00Z"}}"#,
        br#"{"bid":{"at":1700000000000}}"#,
        b"{\n\"bid\":null}",
        b"{} {}",
        b"{\"caf\xE9\":1}",
        b"\xFF\xFE{\0}\0",
        deep.as_bytes(),
    ];
    let table = schema([("bid", bid)]);
    let errors = inputs.map(|input| read("json", &table, input)).concat();
    expect![[r#"
        line 3: field `bid.price`: cannot read "9223372036854775808" as BIGINT: expected a whole number in that type's range, without separators; correct the input, or set 'json.ignore-parse-errors' = 'true' to read such values as NULL
        line 1: field `bid.at`: cannot read "2024-01-01T00:00:00" as TIMESTAMP(3): expected a time such as 2024-12-31 23:59:59.123; set 'json.timestamp-format.standard' = 'ISO-8601', or set 'json.ignore-parse-errors' = 'true' to read such values as NULL
        line 1: field `bid.at`: cannot read "2024-01-01T00:00:00Z" as TIMESTAMP(3): expected a time such as 2024-12-31 23:59:59.123; declare the column TIMESTAMP_LTZ if its values end in Z and TIMESTAMP if they do not, or set 'json.ignore-parse-errors' = 'true' to read such values as NULL
        line 1: field `bid.at`: cannot read "1700000000000" as TIMESTAMP(3): expected a time such as 2024-12-31 23:59:59.123; declare the column BIGINT and convert it with TO_TIMESTAMP_LTZ, or set 'json.ignore-parse-errors' = 'true' to read such values as NULL
        line 1: malformed JSON at byte 2: the record ends too soon; put each record on one line of its own, or set 'json.ignore-parse-errors' = 'true' to read past such records
        line 1: malformed JSON at byte 4: trailing characters; put each record on one line of its own, or set 'json.ignore-parse-errors' = 'true' to read past such records
        line 1: malformed JSON at byte 6: the text is not UTF-8; save it as UTF-8, or set 'json.ignore-parse-errors' = 'true' to read past such records
        line 1: the text is UTF-16; save it as UTF-8
        line 1: malformed JSON at byte 210: it nests deeper than the limit of 200 levels; correct the input, or set 'json.ignore-parse-errors' = 'true' to read past such records
        line 1: field `bid.price`: it is missing from the JSON object; set 'json.fail-on-missing-field' = 'false'
    "#]]
        .assert_eq(&(errors + &read("json fail-on-missing-field=true", &table, r#"{"bid":{"at":null}}"#)));
}

#[test]
fn debezium_events_become_whole_changes() {
    let input = r#"{"op":"r","after":{"id":1,"name":"a"}}
        {"before":{"id":1,"name":"a"},"after":{"id":1,"name":"b"},"source":{"op":"x"},"op":"u"}
        {"before":{"id":1,"name":"b"},"after":null,"op":"u"}
        {"before":{"id":1,"name":"b"},"after":null,"op":"d"}
        null"#;
    let spec = "debezium-json ignore-parse-errors=true";
    let (batch, _) = decode(spec, &id_and_name(), &schema([]), input.as_bytes()).unwrap();
    assert_eq!(batch.kinds().unwrap(), [Insert, UpdateBefore, UpdateAfter, Delete]);
    assert!(encode("json", &batch).unwrap_err().message.contains("debezium-json"));
    let wrapped = r#"{"schema":{},"payload":{"after":{"id":2},"op":"c"}}"#;
    let cases = [
        (spec, input),
        ("debezium-json schema-include=true", wrapped),
        ("debezium-json", wrapped),
        ("debezium-json", r#"{"before":null,"after":{},"op":"u"}"#),
        ("debezium-json", r#"{"op":"t"}"#),
    ];
    expect![[r#"
        {"before":null,"after":{"id":1,"name":"a"},"op":"c"}
        {"before":{"id":1,"name":"a"},"after":null,"op":"d"}
        {"before":null,"after":{"id":1,"name":"b"},"op":"c"}
        {"before":{"id":1,"name":"b"},"after":null,"op":"d"}
        ignored 1
        {"before":null,"after":{"id":2,"name":null},"op":"c"}
        line 1: the event is wrapped in a `payload`; set 'debezium-json.schema-include' = 'true', or set 'debezium-json.ignore-parse-errors' = 'true' to read past such records
        line 1: the event has no `before` row; have the database log whole rows (in PostgreSQL, REPLICA IDENTITY FULL), or set 'debezium-json.ignore-parse-errors' = 'true' to read past such records
        line 1: the event's `op` is "t", not c, r, u or d; correct the input, or set 'debezium-json.ignore-parse-errors' = 'true' to read past such records
    "#]].assert_eq(&cases.map(|(spec, input)| read(spec, &id_and_name(), input)).concat());
}

#[test]
fn syntax_and_values_agree_with_serde_json() {
    let clean =
        r#"{"id":-102, "name":"a longer \"text\", é\u00e9","x":[10,{"y":2.5e1},true,null],"z":"text"}"#;
    let marks = b"\",:{}[] 0-.e#";
    let mut rng = StdRng::seed_from_u64(3);
    for _ in 0..3000 {
        let mut input: Vec<char> = clean.chars().collect();
        let at = rng.random_range(1..input.len());
        input[at] = marks[rng.random_range(0..marks.len())].into();
        let input: String = input.into_iter().collect();
        let rows = read("json ignore-parse-errors=true", &id_and_name(), &input);
        let Ok(expected) = serde_json::from_str::<serde_json::Value>(&input) else {
            assert_eq!(rows, "ignored 1\n", "{input}");
            continue;
        };
        let row: serde_json::Value = serde_json::from_str(rows.lines().next().unwrap()).expect(&input);
        assert_eq!(row["name"], expected["name"], "{input}");
        assert!(!expected["id"].is_i64() || row["id"] == expected["id"], "{input}");
    }
}

#[test]
fn keys_may_change_their_order_and_spelling_from_record_to_record() {
    let keys =
        ["id", "i\\u0064", "ie", "id2", "name", "names", "a key of some length", "a key of some lengtH"];
    let mut rng = StdRng::seed_from_u64(4);
    let (mut input, mut expected) = (String::new(), String::new());
    for _ in 0..3000 {
        let mut member = || {
            let (key, gap) = (keys[rng.random_range(0..keys.len())], " ".repeat(rng.random_range(0..9) / 7));
            match key.starts_with('i') {
                true => format!(r#""{key}"{gap}:{}"#, rng.random::<i32>() >> rng.random_range(0..32)),
                false => format!(r#"{gap}"{key}":"{}""#, "x".repeat(rng.random_range(0..40))),
            }
        };
        let record = format!("{{{},{},{}}}\n", member(), member(), member());
        let known: serde_json::Value = serde_json::from_str(&record).unwrap();
        expected += &format!("{{\"id\":{},\"name\":{}}}\n", known["id"], known["name"]);
        input += &record;
    }
    assert_eq!(read("json", &id_and_name(), &input), expected);
}

#[test]
fn half_of_a_surrogate_pair_is_a_question_mark() {
    let input = r#"{"name":"\ude00 \ud83d\ud83d\ude00 \\ud83d \uD83D"}"#;
    assert_eq!(read("json", &id_and_name(), input), "{\"id\":null,\"name\":\"? ?😀 \\\\ud83d ?\"}\n");
}

#[test]
fn control_characters_need_no_escape() {
    let input = "{\"other\":[\"\t\"],\"name\":\"a\t\\\"\u{1}\"}";
    assert_eq!(read("json", &id_and_name(), input), "{\"id\":null,\"name\":\"a\\t\\\"\\u0001\"}\n");
}

#[test]
fn a_message_is_one_record_whatever_its_line_breaks() {
    let mut decoder = format("json").decoder(&id_and_name(), &id_and_name(), Position::default()).unwrap();
    decoder.push_message(Some(b"{\n  \"id\": 1\n}")).unwrap();
    decoder.push_message(Some(br#"{"name":"lost","id":"x"}"#)).unwrap_err();
    decoder.push_message(Some(b"")).unwrap();
    assert_eq!(encode("json", &decoder.flush().unwrap()).unwrap(), "{\"id\":1,\"name\":null}\n");
}

#[test]
fn a_null_map_key_fails_or_is_dropped_or_replaced() {
    let table = schema([("m", types::map_of(DataType::Utf8, DataType::Int32))]);
    let input = format!(r#"{{"m":{{"a":1,"{}":2}}}}"#, types::NULL_KEY);
    let (batch, _) = decode("json", &table, &table, input.as_bytes()).unwrap();
    assert!(encode("json", &batch).unwrap_err().message.contains("'map-null-key.mode'"));
    assert_eq!(encode("json map-null-key.mode=drop", &batch).unwrap(), "{\"m\":{\"a\":1}}\n");
    assert_eq!(encode("json map-null-key.mode=LITERAL", &batch).unwrap(), "{\"m\":{\"a\":1,\"null\":2}}\n");
}
