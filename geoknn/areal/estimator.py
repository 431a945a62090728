"""The area model as a scikit-learn estimator."""

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags

from geoknn.areal.model import AreaModel


class AreaSmoother(AreaModel, RegressorMixin, BaseEstimator):
    """Spread a figure for each area into a smooth estimate at any place.

    Parameters
    ----------
    n_neighbors : int or "auto", default "auto"
        Nodes (areal method) or areas (centroids) that each estimate is a mean of, up to 500.
    kind : {"average", "count"}, optional
        An average is kept as each area's mean. A count is shared out, and kept as its sum. By
        default it is an average, with a notice if its name says that it is a count.
    method : {"auto", "areal", "centroids"}, default "auto"
        "areal" keeps each area's mean, and needs polygons. "centroids" is k-NN on one point an
        area. "auto" is the first that applies.
    attributes : str or list of str, optional
        Columns of the support that shape the estimate. A place that lacks one takes the support's.
    bounds : "auto", (low, high) or None, default "auto"
        Limits on the estimates. "auto" is a little wider than the published range, and much wider
        with attributes. Shares and percentages, known by their name, stay within 1 or 100.
    max_distance : float, "auto" or None, default "auto"
        Metres outside the areas within which places are estimated. "auto" is an area's width.
    fill : bool, default True
        Whether places in an area with no value are estimated from its neighbours.
    shrink : bool, default False
        Whether rates from tiny populations are first drawn toward their neighbours'.
    density : bool, default True
        Whether how densely the support's people live may shape the estimate, if the figures show
        that it matters.
    neighborhood : float or "auto", default "auto"
        The radius in metres of the circle around a point that its interval is for. "auto" gives a
        tenth of the median area.
    coordinates : "auto" or (str, str), default "auto"
        The east and north columns, in whichever of the tables have them.
    crs : pyproj.CRS or its input, optional
        The CRS of whichever inputs carry none. By default, WGS84.
    n_jobs : int, default -1
        Threads to use; -1 is every core.

    Attributes
    ----------
    method_ : str
        What "auto" came to.
    max_distance_ : float
        The same, in metres.
    neighborhood_ : float
        The same.
    attributes_ : list
        The attributes that told something.
    uses_density_ : list of bool
        For each figure, whether the support's density told something.
    weight_column_ : str or None
        The `support_weight`, if it was a name. A place that has this column gets its share of a
        count by it.
    published_ : DataFrame
        Each area's figures, as they were given.
    choropleth_ : ndarray of shape (areas, values)
        The same in the units of `surface`, so counts are densities.
    filled_ : ndarray of shape (areas, values)
        Which areas have no figure, and are estimated from their neighbours.

    Notes
    -----
    The areal method is pycnophylactic [1]_: ``Σ w f(x) / Σ w`` over each area's support is its
    figure. The surface is ``f(x) = g⁻¹(s(x) + β·z(x))``, where g is the logarithm or nothing.

    - s is a k-NN smooth of nodes, which hold area-to-point kriging [2]_ with a linear variogram,
      plus the offset that keeps their area's mean.
    - β is a Bayesian ridge regression [3]_ of the figures on the area means of the attributes z,
      under Vecchia's approximation [4]_ to the kriging's likelihood.

    A count is shared dasymetrically [5]_, in proportion to ``w f(x)``. With `shrink`, a rate r
    among n people first becomes ``m + (r - m) n / (n + n₀)``, where m is its neighbours' rate and
    n₀ is found by likelihood: a local empirical Bayes estimate [6]_.

    References
    ----------
    .. [1] Rase (2001), "Volume-preserving interpolation of a smooth surface from polygon-related
       data", https://link.springer.com/article/10.1007%2FPL00011475
    .. [2] Kyriakidis (2004), "A Geostatistical Framework for Area-to-Point Spatial Interpolation",
       Geographical Analysis, doi:10.1353/geo.2004.0009
    .. [3] scikit-learn, "Curve Fitting with Bayesian Ridge Regression",
       https://scikit-learn.org/0.22/auto_examples/linear_model/plot_bayesian_ridge_curvefit.html
    .. [4] GpGp, "Vecchia's approximation to the Gaussian loglikelihood",
       https://search.r-project.org/CRAN/refmans/GpGp/html/vecchia_meanzero_loglik.html
    .. [5] PySAL, "tobler", https://www.github.com/pysal/tobler
    .. [6] spdep, "Local Empirical Bayes estimator",
       https://search.r-project.org/CRAN/refmans/spdep/html/EBlocal.html

    Examples
    --------
    >>> import geopandas as gpd, shapely
    >>> squares = gpd.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(3)], crs=4326)
    >>> smoother = AreaSmoother().fit(squares, [10, 20, 30])
    >>> smoother.predict([[1.1, 0.5], [1.5, 0.5], [1.9, 0.5]]).round()
    array([15., 20., 25.])
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
