//! Metric formulas, one to a line. Line N defines `mN`, so they can name each other.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let metric = |(number, formula)| serde_json::json!({"MetricName": format!("m{number}"), "MetricExpr": formula});
    let metrics: serde_json::Value = text.lines().enumerate().map(metric).collect();
    fuzz::use_import(metrics.to_string().as_bytes());
});
