fn main() {
    // Defines `Py_GIL_DISABLED` and the version flags.
    pyo3_build_config::use_pyo3_cfgs();
}
