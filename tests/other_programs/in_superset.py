"""Run by Superset's own Python: charts of the server at ADDRESS, in a time range and at every time grain."""

import sys
from datetime import datetime

from superset.app import create_app

app = create_app()
with app.test_request_context():
    from superset import db
    from superset.connectors.sqla.models import SqlaTable
    from superset.models.core import Database

    Database.metadata.create_all(db.engine)
    database = Database(database_name="screen", sqlalchemy_uri=sys.argv[1])
    table = SqlaTable(table_name="quality_over_time", schema="public", database=database)
    db.session.add(table)
    db.session.commit()
    assert "public" in database.get_all_schema_names()
    assert "hits" in {name for name, *_ in database.get_all_table_names_in_schema(catalog=None, schema="public")}
    table.fetch_metadata()
    assert table.main_dttm_col == "time"

    mean = {"expressionType": "SIMPLE", "aggregate": "AVG", "column": {"column_name": "value"}, "label": "mean"}
    for grain in database.grains():
        axis = {"sqlExpression": "time", "label": "time", "columnType": "BASE_AXIS", "timeGrain": grain.duration}
        for start, has_rows in [(2001, True), (2200, False)]:
            chart = {"columns": [axis, "plate"], "metrics": [mean], "granularity": "time", "is_timeseries": False}
            chart |= {"from_dttm": datetime(start, 1, 1), "to_dttm": datetime(2201, 1, 1), "filter": [], "extras": {}}
            result = table.query(chart)
            assert result.error_message is None, result.error_message
            assert "TO_TIMESTAMP" in result.query and result.df.empty != has_rows, result.query
    print(len(database.grains()), "grains")
