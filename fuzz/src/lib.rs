//! What the targets share.

/// The input in pieces whose size depends on its length, so that a seed is an ordinary file.
pub fn pieces(data: &[u8]) -> std::slice::Chunks<'_, u8> {
    data.chunks([1, 7, 64, 509, 4096][data.len() % 5])
}

/// Builds the tables that an imported file changes, and evaluates every formula.
pub fn use_import(json: &[u8]) {
    let Ok(import) = pmu::Import::parse(json) else {
        return;
    };
    // A file that names no core fills in for a part that has no table.
    let midr = import
        .core
        .as_ref()
        .map_or(pmu::Midr::from_register(0x410f_fff0), pmu::Core::midr);
    let mut catalog = pmu::Catalog::default();
    catalog.add(import);
    for table in catalog.tables(midr) {
        for metric in &table.metrics {
            let value = metric
                .formula
                .evaluate(&vec![3.0; metric.formula.inputs().len()]);
            assert!(value.is_none_or(f64::is_finite));
        }
        pmu::Plan::new(&table, &table.metrics.iter().collect::<Vec<_>>(), 6).perf_events(&table);
    }
}
