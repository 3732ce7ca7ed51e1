import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Prints what PostgreSQL's JDBC driver learns from the server at the given URL, a line for each question. */
public class Jdbc {
    interface Question {
        ResultSet ask() throws SQLException;
    }

    static void print(String name, Question question, String... columns) {
        var values = new ArrayList<String>();
        try (var rows = question.ask()) {
            while (rows.next()) {
                for (var column : columns) values.add(rows.getString(column));
            }
        } catch (SQLException error) {
            values.add("failed: " + error.getMessage().replace('\n', ' '));
        }
        System.out.println(name + "=" + String.join(",", values));
    }

    public static void main(String[] arguments) throws SQLException {
        var connection = DriverManager.getConnection(arguments[0], "anyone", "");
        var about = connection.getMetaData();
        print("catalogs", about::getCatalogs, "TABLE_CAT");
        print("schemas", about::getSchemas, "TABLE_SCHEM");
        print("tables", () -> about.getTables(null, "public", "plate%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE");
        print("columns", () -> about.getColumns(null, "public", "plates", "%"), "COLUMN_NAME", "TYPE_NAME", "ORDINAL_POSITION");
        print("types", about::getTypeInfo, "TYPE_NAME");
        print("keys", () -> about.getPrimaryKeys(null, "public", "plates"), "COLUMN_NAME");
        print("imported", () -> about.getImportedKeys(null, "public", "plates"), "FK_NAME");
        print("exported", () -> about.getExportedKeys(null, "public", "plates"), "FK_NAME");
        print("indexes", () -> about.getIndexInfo(null, "public", "plates", false, true), "INDEX_NAME");
        print("functions", () -> about.getFunctions(null, "public", "%"), "FUNCTION_NAME");
        print("procedures", () -> about.getProcedures(null, "public", "%"), "PROCEDURE_NAME");
        print("own types", () -> about.getUDTs(null, "public", "%", null), "TYPE_NAME");
        print("privileges", () -> about.getTablePrivileges(null, "public", "none"), "PRIVILEGE");
        System.out.println("keywords=" + about.getSQLKeywords().isEmpty() + "," + about.getMaxColumnNameLength());

        var result = connection.createStatement().executeQuery("SELECT started FROM runs").getMetaData();
        System.out.println("result=" + result.getColumnTypeName(1) + "," + result.isNullable(1) + "," + result.isAutoIncrement(1));
        Object[] times = {
            java.sql.Date.valueOf("2001-02-03"), Timestamp.valueOf("2001-02-03 04:05:06"), LocalDate.of(2001, 2, 3),
            LocalDateTime.of(2001, 2, 3, 4, 5), OffsetDateTime.parse("2001-02-03T04:05:06+02:00")
        };
        var statement = connection.prepareStatement("SELECT count(*) AS n FROM runs WHERE started > ? AND 0.01 < ?");
        // From its fifth use the driver prepares a statement, and takes binary rows.
        for (int use = 0; use < 10; use++) {
            statement.setObject(1, times[use % times.length]);
            statement.setBigDecimal(2, new BigDecimal("0.05"));
            print("use " + use, statement::executeQuery, "n");
        }
    }
}
