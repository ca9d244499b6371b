import java.io.File;
import org.apache.iceberg.Files;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;

/** Keeps the catalog's files on the local disk, without starting Hadoop. */
public class LocalFiles implements FileIO {
  private static File file(String location) {
    return new File(location.replaceFirst("^file:", ""));
  }

  @Override
  public InputFile newInputFile(String location) {
    return Files.localInput(file(location));
  }

  @Override
  public OutputFile newOutputFile(String location) {
    return Files.localOutput(file(location));
  }

  @Override
  public void deleteFile(String location) {
    file(location).delete();
  }
}
