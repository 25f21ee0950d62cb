import pytest

from loopsight.formatting import count, duration, money, printable, share


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (money(None), "unpriced"),
        (money(0), "$0"),
        (money(0.000634), "$0.00063"),
        (money(0.00998), "$0.010"),
        (money(0.0999), "$0.10"),
        (money(-0.31), "-$0.31"),
        (money(1234.5), "$1,234.50"),
        (duration(999.7), "1.0 s"),
        (duration(9.97), "10 ms"),
        (duration(9_970), "10 s"),
        (duration(58_000), "58 s"),
        (count(2, "retry"), "2 retries"),
        (share(1, 5000), "<0.1%"),
        (share(999, 1000), "99.9%"),
        (share(999, 10_000), "10%"),
        (share(9_999, 10_000), ">99.9%"),
        (share(0.3, 0.1 + 0.2), "100%"),
        (printable("\x1b[31mred\x1b]0;title\x07\n"), "red]0;title\n"),
    ],
)
def test_figures_stay_readable(text, expected):
    assert text == expected
