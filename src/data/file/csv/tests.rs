use super::*;
use crate::data::Type;

fn read(text: &str, options: LoadOptions) -> Result<Vec<f64>, String> {
    let tensor = parse(text, &options).map_err(|error| error.to_string())?.tensor;
    Ok(tensor.iter().map(|element| element.number().to_f64()).collect())
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for text in [
        "1.5,-2\n1234.25,3e-2\n",
        "1,5;-2\r\n1234,25;3E-02\r\n",
        "sep=;\nWeights, layer 1;;\n;;\nx;y;\n1,5;−2;\n\n;;\n1.234,25;0,03;\n",
        "2024 results\nx,y\n\"1.5\", -2\n\"1,234.25\",0.03",
        "x\ty\n1,5\t-2\n1\u{a0}234,25\t0,03\n",
        ",x,y\n,1.5,-2\n,1234.25,0.03\n",
        "x,y\n\"1,5\",-2\n\"1234,25\",\"0,03\"\n",
        "x\n1,5\n-2\n1234,25\n0,03\n",
        "1.5;-2\n1234.25;0.03\n",
        ",x,y\n0,1.5,-2\n1,1234.25,0.03\n",
        "\"\",\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",1234.25,0.03\n",
        "# run 7\n# x,y\n1.5e+00,-2.0e+00\n1.23425e+03,3.0e-02\n# 2 rows\n",
        "# x y\n   1.5   -2\r\n1234.25 0.03\n",
        "x\n1,5\n-2\n1 234,25\n0,03\n",
        ",0,1\n0,1.5,-2\n1,1234.25,0.03\n",
        "# run 7\n,128,256\n0,1.5,-2\n1,1234.25,0.03\n",
        "\"x\" \"y\"\n\"1\" 1.5 -2\n\"2\" 1234.25 0.03\n",
        "x\ty\n1\t1.5\t-2\n2\t1234.25\t0.03\n",
        "Report\n\"\"\nx\n1.5\n-2\n1234.25\n0.03\n",
        " x y\n0 1.5 -2\n1 1234.25 0.03\n",
    ] {
        assert_eq!(read(text, LoadOptions::default()), Ok(vec![1.5, -2.0, 1234.25, 0.03]), "{text}");
    }
}

#[test]
fn what_is_not_clear_is_refused_with_its_cause() {
    for (text, cause) in [
        ("1,5\n2,25\n", "a point or a comma"),
        ("1.234;5\n2.500;6\n", "a point or a comma"),
        ("1.5,2,3\n4,,6\n", "line 2, column 2 is empty"),
        ("1.5,2,3\n4,5\n", "line 2, column 3 is empty"),
        ("1.5x\n2\n", "`1.5x` on line 1"),
        ("#N/A\n2\n", "`#N/A` on line 1"),
        ("x;y\n1,5;2\ntotal;2\n", "`total` on line 3"),
        ("9007199254740993\n", "more digits"),
        ("x,y\n", "no number"),
        ("0\n0.5\n1.5\n", "the header that pandas gives"),
        ("# run 7\n0,1\n0.5,2\n1.5,3\n", "the header that pandas gives"),
        ("x\n0,5\n1,6\n", "could be a heading"),
        (",,x\n0,5,1.5\n1,6,2.5\n", "the labels of the rows"),
        ("x,y\nn/a,2.5\n1.5,3.5\n", "`n/a` on line 2"),
        ("x\n１．５\n2.5\n", "on line 2"),
        ("(1.5)\n2.5\n", "`(1.5)` on line 1"),
        (",x\n3,0.5\n7,1.5\n", "the labels of the rows"),
        ("x\nNULL\n1.5\n", "`NULL` on line 2"),
        ("1.5 2\n3\n", "line 2, column 2 is empty"),
    ] {
        assert!(read(text, LoadOptions::default()).is_err_and(|message| message.contains(cause)), "{text}");
    }
}

#[test]
fn a_missing_value_is_a_nan_in_its_row() {
    for (text, values) in [
        ("x\n1.5\n\"\"\n3.5\n", "[1.5, NaN, 3.5]"),
        ("x\r\n\"\"\r\n \r\n3.5\r\n", "[NaN, 3.5]"),
        ("\"x\",\"y\"\nNA,NA\n1.5,NA\n", "[NaN, NaN, 1.5, NaN]"),
        ("nan 1.5\n2 inf\n", "[NaN, 1.5, 2.0, inf]"),
    ] {
        assert_eq!(format!("{:?}", read(text, LoadOptions::default()).unwrap()), values, "{text}");
    }
}

#[test]
fn an_empty_row_or_column_that_could_be_missing_values_is_told_of() {
    let load = |text, empty_is_nan| parse(text, &LoadOptions { empty_is_nan, ..LoadOptions::default() }).unwrap();
    for (text, left_out, values) in [
        ("x,y\n,\n1.5,2.0\n", "line 2", "[NaN, NaN, 1.5, 2.0]"),
        ("x,y\n1.5,2.0\n\"\",\"\"\n", "line 3", "[1.5, 2.0, NaN, NaN]"),
        ("x,y\n1.5,\n2.0,\n", "the column `y`", "[1.5, NaN, 2.0, NaN]"),
        ("x\r\n1.5\r\n\r\n2\r\n", "line 3", "[1.5, NaN, 2.0]"),
    ] {
        assert_eq!(load(text, None).left_out.as_deref(), Some(left_out));
        assert!(load(text, Some(false)).left_out.is_none() && load(text, Some(false)).tensor.len() == 2);
        let with_nans = read(text, LoadOptions { empty_is_nan: Some(true), ..LoadOptions::default() });
        assert_eq!(format!("{:?}", with_nans.unwrap()), values);
    }
    for text in ["x,y\n,\n1.5,2\n,\n", "Results,\n,\nx,y\n1.5,2.5\n", "x\n\n1.5\n2\n\n", ",x,,y,\n,1.5,,2.5,\n"] {
        assert_eq!(load(text, None).left_out, None, "{text}");
    }
}

#[test]
fn a_name_finds_its_own_column() {
    let named = |text| read(text, LoadOptions { name: Some("x".into()), ..LoadOptions::default() });
    for text in ["#,x,y\n1,5,6\n2,7,8\n", "x,y\n\"a\",5,6\n\"b\",7,8\n", "# x y\n5 6\n7 8\n", "# x,y\n5,6\n7,8\n"] {
        assert_eq!(named(text), Ok(vec![5.0, 7.0]), "{text}");
    }
    assert!(named("x,x\n1,2\n").is_err_and(|cause| cause.contains("more than one")));
}

#[test]
fn spaces_part_columns_unless_those_would_be_uneven() {
    assert_eq!(read("1 234\n5 678\n", LoadOptions::default()), Ok(vec![1.0, 234.0, 5.0, 678.0]));
    assert_eq!(read("1 234\n56\n", LoadOptions::default()), Ok(vec![1234.0, 56.0]));
    for header in ["x,y", "# x\ty", "run 1; whole numbers"] {
        assert_eq!(
            read(&format!("{header}\n1 234\n5 678\n"), LoadOptions::default()),
            Ok(vec![1.0, 234.0, 5.0, 678.0])
        );
    }
}

#[test]
fn a_header_or_an_option_settles_what_is_open() {
    let headed = |text, header| read(text, LoadOptions { header, ..LoadOptions::default() });
    assert_eq!(headed(",0\n0,0.5\n1,1.5\n", Some(true)), Ok(vec![0.5, 1.5]));
    assert_eq!([headed("0\n0.5\n", Some(false)), headed("0.0\n0.5\n", None)], [Ok(vec![0.0, 0.5]), Ok(vec![0.0, 0.5])]);
    assert_eq!(headed(",0\n0,5\n1,6\n", None), Ok(vec![5.0, 6.0]));
    for text in ["# run 7\n0,1\n5,6\n", "Results,\n0,1\n5,6\n", "x,y\n5,6\n"] {
        assert_eq!(headed(text, Some(true)), Ok(vec![5.0, 6.0]), "{text}");
    }
    assert_eq!(headed("0\n0.5\n1\n", None), Ok(vec![0.0, 0.5, 1.0]));
    assert_eq!(read("a,b\n1,5\n", LoadOptions::default()), Ok(vec![1.0, 5.0]));
    assert_eq!(read("a,b\n1,5\n", LoadOptions { name: Some("b".into()), ..LoadOptions::default() }), Ok(vec![5.0]));
    let column = |text| read(text, LoadOptions { name: Some("b".into()), ..LoadOptions::default() });
    assert_eq!(column("label,b\n,kg\nfirst,2.5\n#2,3\n"), Ok(vec![2.5, 3.0]));
    assert!(column("label,b\nfirst,2.5\nsecond,many\n").is_err_and(|cause| cause.contains("`many` on line 3")));
    assert_eq!(read("1,5\n", LoadOptions { decimal: Some('.'), ..LoadOptions::default() }), Ok(vec![1.0, 5.0]));
    assert_eq!(read("1,5\n", LoadOptions { decimal: Some(','), ..LoadOptions::default() }), Ok(vec![1.5]));
    assert_eq!(read("1,5\n", LoadOptions { ty: Some(Type::U8), ..LoadOptions::default() }), Ok(vec![1.0, 5.0]));
}
