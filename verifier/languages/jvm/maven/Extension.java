package proofpatch;

import java.io.File;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.MavenExecutionException;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.ConfigurationContainer;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.DefaultArtifact;
import org.eclipse.aether.resolution.ArtifactRequest;

/**
 * Adjusts a build in memory, once its poms are read. A property on the command line would lose to
 * a pom's own configuration, and a plugin that is told to skip is still fetched and loaded.
 *
 * <p>It does nothing unless given one of these properties: proofpatch.skip (kinds of plugin to
 * leave out), proofpatch.plan (the probe's wishes), proofpatch.warm (a folder of classes to run in
 * place of the tests) or proofpatch.copy (artifacts to fetch).
 */
public class Extension extends AbstractMavenLifecycleParticipant {
  /** Plugins that judge or rewrite the source, and build nothing that a test needs. */
  private static final String LINTERS =
      ".*(checkstyle|pmd|spotless|formatter|javaformat|java-format|code-format|fmt|impsort|prettier"
          + "|sortpom|tidy|editorconfig|ktlint|detekt|scalastyle|license|apache-rat|animal-sniffer"
          + "|forbiddenapis|modernizer|duplicate-finder|dependency-scope|xml-format).*";

  /** Plugins that publish, measure, inspect the machine, or need the network. */
  private static final String EXTRAS =
      ".*(jacoco|cobertura|clover|coveralls|pitest|sonar|spotbugs|findbugs|japicmp|revapi|clirr"
          + "|dependency-check|ossindex|cyclonedx|spdx|javadoc|dokka|asciidoctor|gpg|pgpverify"
          + "|sigstore|docker|jib-|githook|git-build-hook|versions-maven).*"
          + "|maven-(enforcer|source|site|toolchains|invoker|artifact|changes)-plugin";

  private static final List<String> TEST_PHASES =
      Arrays.asList("test", "package", "integration-test", "verify", "install");

  private final Properties plan = new Properties();

  @Override
  public void afterProjectsRead(MavenSession session) throws MavenExecutionException {
    Properties given = session.getUserProperties();
    try {
      if (given.containsKey("proofpatch.plan")) {
        try (Reader in = Files.newBufferedReader(Paths.get(given.getProperty("proofpatch.plan")))) {
          plan.load(in);
        }
      }
      String skip = given.getProperty("proofpatch.skip", "") + plan.getProperty("skip", "");
      for (MavenProject project : session.getProjects()) {
        leaveOut(project, skip);
        if (given.containsKey("proofpatch.warm")) {
          warm(project, given.getProperty("proofpatch.warm"));
        }
      }
      if (!plan.isEmpty()) {
        followPlan(session);
      }
      if (given.containsKey("proofpatch.copy")) {
        copy(session, given.getProperty("proofpatch.copy"));
      }
    } catch (Exception error) {
      throw new MavenExecutionException("Proofpatch could not adjust the build: " + error, error);
    }
  }

  /** A test that ends Maven's own JVM never gets here. */
  @Override
  public void afterSessionEnd(MavenSession session) throws MavenExecutionException {
    try {
      if (!plan.isEmpty()) {
        Files.write(Paths.get(plan.getProperty("output"), "ended"), new byte[0]);
      }
    } catch (IOException error) {
      throw new MavenExecutionException(error.toString(), error);
    }
  }

  private static void leaveOut(MavenProject project, String kinds) {
    for (Plugin plugin : new ArrayList<>(project.getBuildPlugins())) {
      String name = plugin.getArtifactId();
      if ((kinds.contains("linters") && name.matches(LINTERS))
          || (kinds.contains("extras") && name.matches(EXTRAS))) {
        if (name.contains("jacoco")) {
          defineAgentProperties(project, plugin);
        }
        plugin.setExecutions(new ArrayList<>());
        if (plugin.getVersion() == null) { // Maven would look for the newest.
          project.getBuild().removePlugin(plugin);
        }
      }
    }
    if (kinds.contains("extras")) {
      testSettings(project).forEach(settings -> remove(settings, "jdkToolchain"));
    }
  }

  /** Surefire's argLine may name a property that only JaCoCo would have set. */
  private static void defineAgentProperties(MavenProject project, Plugin jacoco) {
    Properties properties = project.getProperties();
    properties.putIfAbsent(properties.getProperty("jacoco.propertyName", "argLine"), "");
    for (PluginExecution execution : jacoco.getExecutions()) {
      properties.putIfAbsent(value(settings(execution), "propertyName", "argLine"), "");
    }
  }

  /** Surefire fetches the provider for a module's framework only once it has a class to run. */
  private static void warm(MavenProject project, String classes) {
    for (Xpp3Dom settings : testSettings(project)) {
      set(settings, "testClassesDirectory", classes);
      set(settings, "testFailureIgnore", "true");
      set(settings, "useModulePath", "false");
      select(settings, "WarmTest");
    }
  }

  private void followPlan(MavenSession session) throws IOException {
    List<MavenProject> projects = new ArrayList<>(session.getProjects());
    Set<MavenProject> needed = new HashSet<>();
    int number = 0;
    for (MavenProject project : projects) {
      List<String> wanted = plan.containsKey("wanted") ? wantedIn(project, projects) : null;
      if (wanted != null && !wanted.isEmpty()) {
        needed.add(project);
        needed.addAll(session.getProjectDependencyGraph().getUpstreamProjects(project, true));
      }
      if (plan.containsKey("fresh") && !Collections.disjoint(session.getGoals(), TEST_PHASES)) {
        removeClasses(project, project.getBuild().getOutputDirectory());
        removeClasses(project, project.getBuild().getTestOutputDirectory());
      }
      // With one execution there are two, for the plugin has its own.
      List<Xpp3Dom> runs = testSettings(project);
      for (Xpp3Dom settings : runs) {
        Path reports = Paths.get(plan.getProperty("output"), Integer.toString(number++));
        Files.createDirectories(reports);
        Files.write(reports.resolve("module"), project.getBasedir().getPath().getBytes("UTF-8"));
        report(settings, reports);
        if (plan.containsKey("agent")) {
          project.getProperties().putIfAbsent("argLine", "");
          String own = value(settings, "argLine", "${argLine}");
          set(settings, "argLine", plan.getProperty("agent") + " " + own);
        }
        if (wanted != null) {
          narrow(settings, wanted, runs.size() > 2);
        }
        exclude(settings, lines("done"));
      }
    }
    if (!needed.isEmpty()) {
      projects.retainAll(needed);
      session.setProjects(projects);
    }
  }

  private static void report(Xpp3Dom settings, Path folder) {
    set(settings, "reportsDirectory", folder.toString());
    set(settings, "testFailureIgnore", "true");
    remove(settings, "disableXmlReport");
    remove(settings, "skipAfterFailureCount");
    // It may put display names in the place of classes and methods.
    remove(settings, "statelessTestsetReporter");
  }

  /** Each line of "wanted" is a file, a tab, and one of Surefire's patterns. */
  private List<String> wantedIn(MavenProject project, List<MavenProject> projects) {
    List<String> patterns = new ArrayList<>();
    for (String line : lines("wanted")) {
      String[] parts = line.split("\t");
      Path file = Paths.get(parts[0]);
      Path tests = Paths.get(project.getBuild().getTestSourceDirectory()).normalize();
      int deepest = projects.stream().mapToInt(each -> depth(each, file)).max().getAsInt();
      if (file.startsWith(tests) || depth(project, file) == deepest) {
        patterns.add(takesMethods(project) ? parts[1] : parts[1].split("#")[0]);
      }
    }
    return patterns;
  }

  /** Before 2.19, Surefire reports an error for a method's name with a wildcard in it. */
  private static boolean takesMethods(MavenProject project) {
    Plugin surefire = project.getPlugin("org.apache.maven.plugins:maven-surefire-plugin");
    return surefire == null || !("" + surefire.getVersion()).matches("2\\.(\\d|1[0-8])(\\..*)?");
  }

  private static int depth(MavenProject project, Path file) {
    Path folder = project.getBasedir().toPath().normalize();
    return file.startsWith(folder) ? folder.getNameCount() : -1;
  }

  private static void narrow(Xpp3Dom settings, List<String> wanted, boolean isOneOfSeveral) {
    if (wanted.isEmpty()) {
      set(settings, "skipTests", "true");
    } else if (!isOneOfSeveral || settings.getChild("test") != null) {
      select(settings, String.join(",", wanted));
    } else {
      // Naming a test would override the includes that give each execution its own.
      List<String> classes = new ArrayList<>();
      wanted.forEach(pattern -> classes.add(pattern.split("[$#]")[0]));
      // This is a negative lookahead, for Surefire takes any "!" in a pattern as its own.
      String others = "%regex[(?>(" + String.join("|", classes) + ")[.$].*|).+]";
      exclude(settings, Arrays.asList(others));
    }
  }

  private static void select(Xpp3Dom settings, String tests) {
    set(settings, "test", tests);
    set(settings, "failIfNoTests", "false");
    set(settings, "failIfNoSpecifiedTests", "false");
  }

  private static void exclude(Xpp3Dom settings, List<String> patterns) {
    if (patterns.isEmpty()) {
      return;
    }
    set(settings, "failIfNoTests", "false");
    if (settings.getChild("test") != null) {
      select(settings, value(settings, "test", "*") + ",!" + String.join(",!", patterns));
      return;
    }
    List<String> all = new ArrayList<>(patterns);
    if (settings.getChild("excludes") == null) {
      settings.addChild(new Xpp3Dom("excludes"));
      all.add("**/*$*"); // Surefire's default, which any list replaces.
    }
    for (String pattern : all) {
      settings.getChild("excludes").addChild(element("exclude", pattern));
    }
  }

  /** Maven goes by times, and may keep a class whose source is gone or was put back. */
  private static void removeClasses(MavenProject project, String folder) throws IOException {
    Path path = Paths.get(folder);
    if (Files.isDirectory(path) && path.startsWith(project.getBuild().getDirectory())) {
      try (Stream<Path> files = Files.walk(path)) {
        files.map(Path::toFile).filter(f -> f.getName().endsWith(".class")).forEach(File::delete);
      }
    }
  }

  /** Takes `path=coordinates`, separated by commas. */
  @SuppressWarnings("deprecation")
  private static void copy(MavenSession session, String artifacts) throws Exception {
    RepositorySystem system = session.getContainer().lookup(RepositorySystem.class);
    for (String each : artifacts.split(",")) {
      String[] parts = each.split("=");
      ArtifactRequest request = new ArtifactRequest();
      request.setArtifact(new DefaultArtifact(parts[1]));
      request.setRepositories(session.getTopLevelProject().getRemotePluginRepositories());
      File jar =
          system.resolveArtifact(session.getRepositorySession(), request).getArtifact().getFile();
      Files.createDirectories(Paths.get(parts[0]).getParent());
      Files.copy(jar.toPath(), Paths.get(parts[0]), StandardCopyOption.REPLACE_EXISTING);
    }
  }

  /** Those of each execution, and the plugin's own, which a goal such as surefire:test takes. */
  private static List<Xpp3Dom> testSettings(MavenProject project) {
    List<Xpp3Dom> found = new ArrayList<>();
    for (Plugin plugin : project.getBuildPlugins()) {
      if (plugin.getArtifactId().matches("maven-(surefire|failsafe)-plugin")) {
        found.add(settings(plugin));
        plugin.getExecutions().forEach(execution -> found.add(settings(execution)));
      }
    }
    return found;
  }

  private List<String> lines(String key) {
    String text = plan.getProperty(key, "");
    return text.isEmpty() ? new ArrayList<>() : Arrays.asList(text.split("\n"));
  }

  /** A copy of its own, since executions may share one. The plugin's is merged in by now. */
  private static Xpp3Dom settings(ConfigurationContainer holder) {
    Xpp3Dom shared = (Xpp3Dom) holder.getConfiguration();
    Xpp3Dom own = shared == null ? new Xpp3Dom("configuration") : new Xpp3Dom(shared);
    holder.setConfiguration(own);
    return own;
  }

  private static String value(Xpp3Dom settings, String name, String otherwise) {
    Xpp3Dom child = settings.getChild(name);
    return child == null || child.getValue() == null ? otherwise : child.getValue();
  }

  private static void set(Xpp3Dom settings, String name, String value) {
    remove(settings, name);
    settings.addChild(element(name, value));
  }

  private static void remove(Xpp3Dom settings, String name) {
    for (int index = settings.getChildCount() - 1; index >= 0; index--) {
      if (settings.getChild(index).getName().equals(name)) {
        settings.removeChild(index);
      }
    }
  }

  private static Xpp3Dom element(String name, String value) {
    Xpp3Dom element = new Xpp3Dom(name);
    element.setValue(value);
    return element;
  }
}
