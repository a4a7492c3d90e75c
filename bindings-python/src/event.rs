//! `paidhook.Event`. A field becomes a Python object only when it is read.

use paidhook_bridge::core;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::payment::Payment;
use crate::wire::{NewArguments, convert, new_arguments, repr};

/// One thing that a provider reported.
#[pyclass(frozen, module = "paidhook")]
pub(crate) struct Event {
    event: core::Event,
    /// The request's body, byte for byte.
    #[pyo3(get)]
    body: Py<PyBytes>,
}

impl Event {
    pub(crate) fn with_body(event: core::Event, body: &Bound<'_, PyBytes>) -> Self {
        Self { event, body: body.clone().unbind() }
    }
}

#[pymethods]
impl Event {
    #[new]
    #[pyo3(signature = (*, provider, id, r#type, body, occurred_at = None, payment = None))]
    fn new(
        provider: &str,
        id: &str,
        r#type: &str,
        body: &Bound<'_, PyBytes>,
        occurred_at: Option<&Bound<'_, PyAny>>,
        payment: Option<&Bound<'_, Payment>>,
    ) -> PyResult<Self> {
        let micros = |moment| convert(body.py(), "unix_micros", moment)?.extract();
        let event = core::Event {
            provider: provider.into(),
            id: id.into(),
            kind: r#type.into(),
            occurred_at: occurred_at.map(micros).transpose()?,
            payment: payment.map(|payment| payment.get().0.clone()),
            prompts: None,
        };
        Ok(Self::with_body(event, body))
    }

    /// The profile's name.
    #[getter]
    fn provider(&self) -> &str {
        &self.event.provider
    }

    /// The dedupe key: equal on a retry, and taken only from signed content.
    #[getter]
    fn id(&self) -> &str {
        &self.event.id
    }

    /// The provider's name for what happened.
    #[getter(r#type)]
    fn kind(&self) -> &str {
        &self.event.kind
    }

    /// When it happened, in UTC.
    #[getter]
    fn occurred_at<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert(py, "moment", self.event.occurred_at)
    }

    /// The payment that it is about, if any.
    #[getter]
    fn payment(&self) -> Option<Payment> {
        self.event.payment.clone().map(Payment)
    }

    fn __eq__(&self, py: Python<'_>, other: &Self) -> bool {
        self.event == other.event && self.body.as_bytes(py) == other.body.as_bytes(py)
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        self.id().into_pyobject(py)?.hash()
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["provider", "id", "type", "payment"])
    }

    fn __getnewargs_ex__<'py>(this: &Bound<'py, Self>) -> PyResult<NewArguments<'py>> {
        new_arguments(this, &["provider", "id", "type", "body", "occurred_at", "payment"])
    }
}
