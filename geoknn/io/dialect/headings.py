"""The column names, from a header of one row or several."""

from collections import Counter
from itertools import pairwise, zip_longest

from geoknn.errors import GeoKNNError, Option, sample_of
from geoknn.geometry.places import is_degrees
from geoknn.io.dialect.body import Body, Row, Rows, cells_at, count_filled, counts_up
from geoknn.io.dialect.cells import are_words


def find_header(rows: Rows, first_full: int, body: Body) -> tuple[list[str], int]:
    """The names, and the row after the header's last."""
    main = _main_heading(rows, first_full, body)
    top = end = main
    while end + 2 < len(rows) and _is_heading_too(rows[main], rows[end + 1], body):
        end += 1
    for row in rows[main + 1 : end + 1]:
        # Of labels and codes, in either order, the codes name the columns.
        if " " in "".join(rows[main]) and all(cell.isidentifier() for cell in row):
            return list(row), end + 1
    if end + 2 < len(rows) and _names_the_rows(rows[end + 1], rows[: main + 1], body):
        return _stacked(rows[main : end + 2]), end + 2
    if _is_complete(rows[main], body):
        if rows[main][0].strip():
            return list(rows[main]), end + 1
        last = main  # its first column may be named higher up
    else:
        last = end
    while top > 0 and any(cell.strip() for cell in rows[top - 1][1:]):
        top -= 1
    return _stacked(rows[top : last + 1]), end + 1


def numbers_the_columns(row: Row, body: Body) -> bool:
    """Whether a row is 1, 2, 3 and so on, where no row of data starts like that."""
    cells = [cell.strip() for cell in row if cell.strip()]
    is_series = len(cells) > 1 and cells == [str(at + 1) for at in range(len(cells))]
    return is_series and count_filled(row) >= len(body.numeric) > 0 and body.starts_unlike_data(row)


def end_of_settings(rows: Rows) -> int:
    """The row past such lines as ``Date :,2021``, which are as full as a narrow table's."""
    pairs: list[Row] = []
    for at, row in enumerate(rows[:-1]):
        if count_filled(row) < 2:
            continue
        if pairs and not _is_setting(row):
            colons = all(map(_is_setting, pairs))
            if colons and len(pairs) > 1:
                return at
            if colons or not count_filled(rows[at - 1]):  # weaker signs, so a header must follow
                body = Body(rows[at + 1 :], len(row))
                words = are_words(cells_at(row, body.numeric)).any()
                is_header = row[0].strip() and (
                    words or ((colons or len(pairs) > 1) and body.labels(row))
                )
                return at if is_header and not any(map(body.is_data, [*pairs, row])) else 0
        if count_filled(row) > 2 or not row[0].strip():
            break
        pairs.append(row)
    return 0


def _is_setting(row: Row) -> bool:
    return count_filled(row) == 2 and row[0].rstrip().endswith(":") and not row[1].endswith(":")


def _main_heading(rows: Rows, first_full: int, body: Body) -> int:
    """The first full row, or one above it if that is data or lacks only its index's name."""
    full = rows[first_full]
    is_data = body.is_data(full) and not body.names_classes(full)
    above = next((at for at in reversed(range(first_full)) if count_filled(rows[at])), None)
    if above is not None and len(rows[above]) >= len(full) - 1:
        is_next = above == first_full - 1
        count = count_filled(rows[above])
        lacks_index = is_next and count == count_filled(full) - 1 and not rows[above][0].strip()
        if lacks_index or (is_data and (is_next or count > 1)):
            return above
    if is_data and not (len(body.figures(full)) > 1 and counts_up(body.figures(full))):
        message = "It has no header: its first row, {}, is data. Name the columns, as in {}."
        raise GeoKNNError(message, sample_of(full, 3), Option("header", ("id", "price", "...")))
    return first_full


def _is_heading_too(names: Row, row: Row, body: Body) -> bool:
    """Whether a row under the names holds labels, units, or the rest of those names."""
    if len(row) != body.width or not count_filled(row):
        return False
    if row[0].strip() == "Geography" or list(row[:2]) == ["id", "Geographic Area Name"]:
        return True
    if not row[0].strip() and set("".join(row)) <= set("- "):  # units, where no column has one
        return True
    labels = body.labels(row)
    if figures := [cell for cell in body.figures(row) if cell not in labels]:
        # Ages or the like, under a heading that spans them and beside no name of a row.
        is_series = len(figures) > 1 and counts_up(figures)
        has_no_name = row[0] == names[0] if row[0].strip() else is_series
        return has_no_name and not _is_complete(names, body)
    if not _is_complete(names, body):
        return bool(labels)
    coordinates = [cell for name, cell in zip(names, row, strict=False) if is_degrees(name)]
    return len(set(labels) - set(coordinates)) > 1 or (bool(labels) and not row[0].strip())


def _names_the_rows(row: Row, above: Rows, body: Body) -> bool:
    """Whether a short row under the header names the first columns, as in a cross-table."""
    first_figure = min((at for at in body.numeric if at), default=0)
    if len(row) >= body.width or count_filled(row[first_figure:]) or body.is_prose(row):
        return False
    if not are_words(cells_at(row, [0])).all():
        return False
    is_in_title = any(title[0].startswith(f"{row[0]} ") for title in above[:-1] if title)
    is_whole = row[-1] == above[-1][-1] == ""  # it ends in a separator, as the header does
    return is_in_title or is_whole or body.starts_unlike_data(row)


def _is_complete(names: Row, body: Body) -> bool:
    """Whether a row names every column of numbers, and no two columns alike."""
    given = [name.strip() for name in names if name.strip()]
    unnamed = [at for at in body.numeric if 0 < at < len(names) and not names[at].strip()]
    return (
        len(set(given)) == len(given) and not unnamed and bool(names[0].strip() or len(given) > 1)
    )


def _stacked(rows: Rows) -> list[str]:
    """Each column's lowest heading, after those above it that it takes to tell columns apart."""
    columns = [[cell.strip() for cell in cells] for cells in zip_longest(*rows, fillvalue="")]
    for left, cells in pairwise(columns):  # a heading spans the columns to its right
        for level in range(len(rows) - 1):
            if cells[level] or not any(cells[level + 1 :]) or not any(left[level + 1 :]):
                break
            cells[level] = left[level]
    headings = [list(dict.fromkeys(filter(None, cells))) for cells in columns]
    names = [" ".join(each[-1:]) for each in headings]
    for depth in range(2, len(rows) + 1):
        uses = Counter(names)
        names = [
            " ".join(h[-depth:]) if uses[n] > 1 else n for n, h in zip(names, headings, strict=True)
        ]
    return names
