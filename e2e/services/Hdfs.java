import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/**
 * Hadoop's mini-cluster, in the working folder, until standard input ends. Each line of that is "stop" or "start",
 * for the NameNode, or the arguments of `hdfs dfs` with tabs between them. It prints "done PORT" once it is up,
 * and "done STATUS" after each line.
 */
public class Hdfs {
    public static void main(String[] args) throws Exception {
        var settings = new HdfsConfiguration();
        // So that a file of a few megabytes has several blocks.
        settings.set("dfs.blocksize", "1m");
        settings.set("dfs.heartbeat.interval", "1s");
        var cluster = new MiniDFSCluster.Builder(settings, new File("data").getAbsoluteFile()).build();
        cluster.waitActive();
        System.out.println("done " + cluster.getNameNodePort());
        var shell = new FsShell(settings);
        var lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; ) {
            int status = 0;
            switch (line) {
                case "stop" -> cluster.shutdownNameNode(0);
                case "start" -> cluster.restartNameNode(0);
                default -> status = shell.run(line.split("\t"));
            }
            System.out.println("done " + status);
        }
        Runtime.getRuntime().halt(0);
    }
}
