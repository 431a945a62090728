"""``geoknn predict`` on sales that are repeated and dated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sales_examples import dated_sales

from geoknn import GeoKNNRegressor, write

PREDICT = "predict sales.csv --value price --attributes size,date --method linear"
COLUMNS = ["lon", "lat", "size", "date"]


@pytest.fixture
def sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = dated_sales(240, 0)
    table = X.assign(price=y.round(2), deed=[f"{row // 2:04}" for row in range(240)])
    write(table, "sales.csv")
    return table


def fitted(sales, groups=None):
    return GeoKNNRegressor(method="linear").fit(sales[COLUMNS], sales.price, groups=groups)


@pytest.mark.parametrize("name", ["part.csv", "part.parquet"])
@pytest.mark.parametrize("known_by", ["price", "deed"])
def test_fitted_rows_among_the_places_are_left_out(sales, geoknn, name, known_by):
    part = sales.sort_values("price")[:50]
    new = part[:1].assign(price=np.nan, deed="new", date=sales.date.max())
    write(pd.concat([part, new])[[*COLUMNS, known_by]], name)
    printed = geoknn(f"{PREDICT} --id deed --at {name} -o out.csv --explain why.csv")
    assert "240 rows in 120 groups" in printed.err
    assert "50 place(s) to estimate are also" in printed.err
    model = fitted(sales, sales.deed)
    expected = [*model.predict()[part.index], *model.predict(new)]
    assert_allclose(pd.read_csv("out.csv").price_estimate, expected)
    why = pd.read_csv("why.csv", dtype=str)
    assert (why.metres.astype(float) == 0).sum() == 1


def test_words_among_the_prices_of_other_places_do_no_harm(sales, geoknn):
    write(sales[:2].assign(price=["on request", str(sales.price[1])], size=60), "listed.csv")
    assert " 1 place(s) to estimate are also" in geoknn(f"{PREDICT} --at listed.csv -o out.csv").err


@pytest.mark.parametrize("model", ["knn", "lda"])
def test_labels_of_fitted_rows_are_left_out_too(sales, geoknn, model):
    write(sales[::-1][:60], "part.csv")
    label = f"label sales.csv --label kind --model {model} --id deed"
    geoknn(f"{label} -o whole.csv")
    geoknn(f"{label} --at part.csv -o out.csv")
    assert_frame_equal(
        pd.read_csv("out.csv"), pd.read_csv("whole.csv")[::-1][:60].reset_index(drop=True)
    )


def test_places_are_valued_as_of_a_date_or_else_of_the_last_sale(sales, geoknn):
    homes = sales[["lon", "lat", "size"]][:9]
    write(homes, "homes.csv")
    model = fitted(sales)
    last = f"{sales.date.max():%Y-%m-%d}"
    assert last in geoknn(f"{PREDICT} --at homes.csv -o out.csv").err
    assert_allclose(pd.read_csv("out.csv").price_estimate, model.predict(homes.assign(date=last)))
    assert last not in geoknn(f"{PREDICT} --at homes.csv --as-of 2021-06-30 -o out.csv").err
    expected = model.predict(homes.assign(date="2021-06-30"))
    assert_allclose(pd.read_csv("out.csv").price_estimate, expected)
    geoknn(f"{PREDICT} --as-of 2021-06-30 -o out.csv --map map.html")
    expected = model.predict_frame(sales.assign(date="2021-06-30"), leave_out=sales.index)
    assert_allclose(pd.read_csv("out.csv").price_estimate, expected.estimate)


def test_the_index_is_a_table_and_a_plot(sales, geoknn):
    geoknn(f"{PREDICT} --index index.csv --index index.svg --period year")
    table = pd.read_csv("index.csv", index_col="period")
    assert table.index.tolist() == [2020, 2021, 2022]
    assert_allclose(table, fitted(sales).price_index("year"))
    assert "Index (2020 = 100)" in Path("index.svg").read_text()


def test_a_report_names_its_rows_and_adds_up(sales, geoknn):
    write(sales[COLUMNS][:3], "homes.csv")
    geoknn(f"{PREDICT} --id deed --at homes.csv -o out.csv --explain why.csv --top 2")
    why = pd.read_csv("why.csv", dtype={"row": str}, parse_dates=["date"])
    assert_allclose(why.groupby("place").contribution.sum(), pd.read_csv("out.csv").price_estimate)
    listed = why.dropna(subset="row").merge(
        sales, left_on=["row", "date"], right_on=["deed", "date"]
    )
    assert_allclose(listed.value, listed.price)
    assert len(listed) == 6


def test_a_check_leads_with_later_sales_and_adds_a_valuers_terms(sales, geoknn):
    lines = geoknn(f"{PREDICT} -k 30 --scales standard --check").out.splitlines()
    assert lines[2].split()[:3] == ["with", "attributes", "later"]
    assert any("median_error_pct" in line and "coverage_pct" in line for line in lines)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--as-of 2024-01-01 -o o.csv", "--as-of needs a column of dates"),
        ("--index i.csv", "--index needs a column of dates"),
        ("--as-of 30/06/2024 -o o.csv", "year first"),
        ("--top 5 -o o.csv", "--top needs --explain"),
        ("--top 0 --explain o.csv", "--top"),
        ("--attributes date --index sales.csv", "sales.csv"),
    ],
)
def test_flags_that_cannot_work_are_refused(sales, geoknn, flags, message):
    assert message in geoknn(f"predict sales.csv --value price {flags}", status=2).err
