//! `paidhook.Payment` and `compare`. A field becomes a Python object only when it is read.

use std::fmt::Write;

use paidhook_bridge::core::{self, Comparison, Text};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyType};

use crate::wire::{NewArguments, convert, guarded, new_arguments, repr};

/// One payment as a provider reported it. `None` means "not stated", never zero.
#[pyclass(frozen, eq, module = "paidhook")]
#[derive(PartialEq)]
pub(crate) struct Payment(pub(crate) core::Payment);

#[pymethods]
impl Payment {
    #[new]
    #[pyo3(signature = (**fields))]
    fn new<'py>(py: Python<'py>, fields: Option<Bound<'py, PyDict>>) -> PyResult<Self> {
        let fields = fields.unwrap_or_else(|| PyDict::new(py));
        Self::from_json(py, convert(py, "arguments_json", fields)?.extract()?)
    }

    /// Reads what `to_json` wrote, in any language.
    #[staticmethod]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        guarded(py, || paidhook_bridge::payment(text)).map(Self)
    }

    /// The form to store in your own table.
    fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// Whether this is paid, and for exactly this amount in this currency.
    fn covers(&self, amount: &Bound<'_, PyAny>, currency: &str) -> PyResult<bool> {
        let text = convert(amount.py(), "amount_text", amount)?;
        let text: &str = text.extract()?;
        guarded(amount.py(), || Ok(self.0.covers(text.parse()?, currency)))
    }

    /// The provider's id, the same in every event about this payment.
    #[getter]
    fn id(&self) -> &str {
        &self.0.id
    }

    /// The id of the checkout that made this payment, where the provider has both.
    #[getter]
    fn checkout_id(&self) -> Option<&str> {
        self.0.checkout_id.as_deref()
    }

    /// The merchant's order reference.
    #[getter]
    fn reference(&self) -> Option<&str> {
        self.0.reference.as_deref()
    }

    /// Where the money is.
    #[getter]
    fn status(&self) -> &'static str {
        self.0.status.as_str()
    }

    /// The provider's own word for the status.
    #[getter]
    fn provider_status(&self) -> Option<&str> {
        self.0.provider_status.as_deref()
    }

    /// The exact amount in major units.
    #[getter]
    fn amount<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let Some(amount) = self.0.amount else { return Ok(None) };
        let mut text = Text::default();
        write!(text, "{amount}").expect("writing to text cannot fail");
        DECIMAL.import(py, "decimal", "Decimal")?.call1((text.as_str(),)).map(Some)
    }

    /// The currency code in upper case.
    #[getter]
    fn currency(&self) -> Option<&str> {
        self.0.currency.as_deref()
    }

    /// The provider's counter, or else its update time in microseconds.
    #[getter]
    fn version(&self) -> Option<u64> {
        self.0.version
    }

    /// Whether `version` is a counter rather than a time.
    #[getter]
    fn version_is_counter(&self) -> bool {
        self.0.version_is_counter
    }

    /// False for a sandbox payment.
    #[getter]
    fn live(&self) -> Option<bool> {
        self.0.live
    }

    /// Whether the provider billed this by itself, as for a renewal.
    #[getter]
    fn recurring(&self) -> bool {
        self.0.recurring
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        self.id().into_pyobject(py)?.hash()
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["id", "reference", "status", "amount", "currency"])
    }

    fn __getnewargs_ex__<'py>(this: &Bound<'py, Self>) -> PyResult<NewArguments<'py>> {
        const FIELDS: [&str; 11] = [
            "id",
            "checkout_id",
            "reference",
            "status",
            "provider_status",
            "amount",
            "currency",
            "version",
            "version_is_counter",
            "live",
            "recurring",
        ];
        new_arguments(this, &FIELDS)
    }
}

/// Describes `incoming`: "newer", "older", "same" or "ambiguous".
#[pyfunction]
pub(crate) fn compare<'py>(
    py: Python<'py>,
    stored: &Payment,
    incoming: &Payment,
) -> PyResult<Bound<'py, PyString>> {
    let word = match guarded(py, || Ok(core::compare(&stored.0, &incoming.0)))? {
        Comparison::Newer => intern!(py, "newer"),
        Comparison::Older => intern!(py, "older"),
        Comparison::Same => intern!(py, "same"),
        Comparison::Ambiguous => intern!(py, "ambiguous"),
    };
    Ok(word.clone())
}
