import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** Serves Apache Iceberg's own REST catalog on loopback. Arguments: a port and a folder. */
public class RestCatalog {
  public static void main(String[] args) throws Exception {
    Map<String, String> settings =
        Map.of(
            "catalog-impl", "org.apache.iceberg.jdbc.JdbcCatalog",
            "uri", "jdbc:sqlite:" + args[1] + "/catalog.db?synchronous=OFF",
            "jdbc.schema-version", "V1",
            "jdbc.strict-mode", "true",
            "clients", "1",
            "io-impl", LocalFiles.class.getName(),
            "warehouse", args[1] + "/warehouse");
    var adapter = new RESTCatalogAdapter(CatalogUtil.buildIcebergCatalog("test", settings, null));
    var handler = new ServletContextHandler();
    handler.addServlet(new ServletHolder(new RESTCatalogServlet(adapter)), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(handler);
    server.start();
  }
}
